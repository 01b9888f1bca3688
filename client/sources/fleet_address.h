/* How to reach the fleet's store. */
#pragma once

#include <stdint.h>

/* A SOURCE that starts with it is read from there. */
#define FLEET_PREFIX "fleet:"

/* The texts are borrowed, and NULL where they were not given. */
struct fleet_address {
	const char *url;
	const char *credentials;  /* a file that holds USER:PASSWORD */
	const char *certificates; /* a file of those to trust, in place of the system's */
	uint64_t timeout;	  /* for each request */
};
