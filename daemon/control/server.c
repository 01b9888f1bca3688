#include "daemon/control/server.h"

#include "common/protocol/framing.h"
#include "daemon/control/connection.h"
#include "daemon/control/dispatch.h"
#include "daemon/control/peer.h"
#include "daemon/service/service.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

/* Those who are turned away have places of their own, so they can't crowd anyone out. */
#define MAX_REFUSED 64
#define ACCEPT_RETRY_DELAY (100 * NS_PER_MS)

struct server {
	struct service *service;
	struct event *incoming, *retry;
	struct connections served, refused;
	int spare_fd; /* given up when no other is left, to tell a client so */
};

static void admit(struct server *server, int fd, bool out_of_descriptors)
{
	struct error *refusal = peer_check(fd, &server->service->sessions.storage->group);

	if (!refusal && out_of_descriptors)
		refusal = error_hint(
			error_new(ERROR_BUSY, "The daemon has no file descriptors left."),
			"Close some clients, or raise its 'ulimit -n' (LimitNOFILE in its unit).");
	if (!refusal && server->served.count >= PROTOCOL_MAX_CLIENTS)
		refusal = error_hint(error_new(ERROR_BUSY, "The daemon already has %d clients.",
					       PROTOCOL_MAX_CLIENTS),
				     "Close some of them, or try again later.");
	if (refusal && server->refused.count >= MAX_REFUSED)
		connection_close(server->refused.first);
	connection_open(refusal ? &server->refused : &server->served, server->service, fd, refusal);
}

static void on_incoming(int listen_fd, short what, void *context)
{
	struct server *server = context;

	(void)what;
	if (server->spare_fd < 0)
		server->spare_fd = eventfd(0, EFD_CLOEXEC);

	int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	bool out_of_descriptors = fd < 0 && (errno == EMFILE || errno == ENFILE);

	if (out_of_descriptors) {
		fd_close(&server->spare_fd);
		fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	}
	if (fd >= 0) {
		admit(server, fd, out_of_descriptors);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		/* The client stays in the backlog, where it would keep the loop spinning. */
		event_del(server->incoming);
		timer_set(server->retry, ACCEPT_RETRY_DELAY);
	}
}

static void on_retry(int fd, short what, void *context)
{
	struct server *server = context;

	(void)fd, (void)what;
	event_add(server->incoming, NULL);
}

struct server *server_new(struct service *service, int listen_fd)
{
	struct server *server = NEW(struct server);

	server->service = service;
	server->served.dispatch = dispatch;
	server->spare_fd = eventfd(0, EFD_CLOEXEC);
	server->incoming = event_new(service->sessions.base, listen_fd, EV_READ | EV_PERSIST,
				     on_incoming, server);
	server->retry = evtimer_new(service->sessions.base, on_retry, server);
	event_add(server->incoming, NULL);
	return server;
}

void server_destroy(struct server *server)
{
	while (server->served.first)
		connection_close(server->served.first);
	while (server->refused.first)
		connection_close(server->refused.first);
	event_free(server->incoming);
	event_free(server->retry);
	fd_close(&server->spare_fd);
	free(server);
}
