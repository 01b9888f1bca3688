/* Where the fleet's store is: http[s]://HOST:PORT/DATABASE. */
#pragma once

#include "common/base/error.h"

/* All zeros is empty. */
struct fleet_url {
	char *server;	/* "https://db.example:8443" */
	char *database; /* letters, digits, '_' and '-' */
};

/* Its errors never quote the text, which may hold a password. */
struct error *fleet_url_parse(const char *text, struct fleet_url *ret) MUST_USE;
void fleet_url_clear(struct fleet_url *url);
