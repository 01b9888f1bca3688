/* One request, from its arrival to its last reply. A connection has one call at a time. */
#pragma once

#include "common/protocol/request.h"

struct service;

struct call {
	struct service *service;
	struct request request;

	/* Set by a call that takes its time over replying. Each may be NULL. */
	void (*produce)(void *context); /* runs in each turn in which the client has kept up */
	void (*cancel)(
		void *context); /* runs in place of the last reply, if the connection closes */
	void *context;
	bool endless; /* it is cancelled when the client leaves */
};

/* Each takes its second argument. These three end the call. */
void call_reply(struct call *call, struct json_object *parameters);
void call_fail(struct call *call, struct error *error);
void call_finish(struct call *call, struct json_object *whole_reply);
/* A reply that more will follow. Only for a call with `more`. */
void call_continue(struct call *call, struct json_object *parameters);

/* For a reply that is too long to hold: its JSON text in pieces, of which the last ends the call.
 */
void call_write(struct call *call, const char *text);
void call_finish_text(struct call *call, const char *text);

/* What has been written is sent, and `produce` runs, once the other clients have had their turn. */
void call_ask_for_turn(struct call *call);
/* False when nobody takes the replies. */
bool call_is_heard(const struct call *call);
/* The same, but it also asks the socket whether the client has left. */
bool call_is_awaited(const struct call *call);
/* The transient session of that name is stopped and removed when the call's connection closes. */
void call_own_session(struct call *call, const char *name);
/* A new connection to the daemon, for a child that works on the call. */
struct error *call_connect_helper(struct call *call, int *ret_fd) MUST_USE;
/* Drops the client if it is too far behind, counting the bytes that the call holds back for it. */
void call_limit_backlog(struct call *call, size_t held_back);
