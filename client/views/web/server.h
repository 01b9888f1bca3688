/* Serves the page and its answers on loopback, one request at a time. */
#pragma once

#include "client/views/web/answers.h"

struct web_server;

/* Port 0 is any that is free. The source outlives the server. */
struct error *web_server_listen(struct web_source *source, uint16_t port, struct web_server **ret)
	MUST_USE;
void web_server_free(struct web_server *server);
DEFINE_CLEANUP(struct web_server, web_server_free)

/* "http://127.0.0.1:PORT/SECRET/" */
const char *web_server_url(const struct web_server *server);
/* Returns on SIGINT or SIGTERM. During a query, they end the program as usual. */
void web_server_run(struct web_server *server);
