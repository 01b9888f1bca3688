/* One client: its bytes in, its requests in turn, its replies out. Nothing here ever waits. */
#pragma once

#include "daemon/control/call.h"

struct connection;

/* The connections of one kind, oldest first. */
struct connections {
	struct connection *first;
	size_t count;
	/* Gets each request, and sees to it that the call ends. */
	void (*dispatch)(struct call *call, const char *message, size_t size);
};

/*
 * Takes the descriptor, and leaves the list by itself when the client is done. Given a `refusal`,
 * which it takes too, it answers the first request with that and closes.
 */
void connection_open(struct connections *list, struct service *service, int fd,
		     struct error *refusal);
/* Sends what the socket still takes. Only a call that has `cancel` may be under way. */
void connection_close(struct connection *connection);
