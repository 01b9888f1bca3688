/* Lets clients in, up to the limit, and turns the others away with a reason. */
#pragma once

#include "common/base/memory.h"

struct server;
struct service;

/* The listening descriptor is borrowed. */
struct server *server_new(struct service *service, int listen_fd);
/* Only once the service is idle, so that no reply is still owed. */
void server_destroy(struct server *server);
DEFINE_CLEANUP(struct server, server_destroy)
