/* One request, from its arrival to its last reply. A connection has one call at a time. */
#pragma once

#include "common/protocol/request.h"

struct service;

struct call {
	struct service *service;
	struct request request;

	/* Set by a call that streams. It runs in place of the last reply if the client leaves. */
	void (*cancel)(void *context);
	void *context;
};

/* Each takes its second argument. These three end the call. */
void call_reply(struct call *call, struct json_object *parameters);
void call_fail(struct call *call, struct error *error);
void call_finish(struct call *call, struct json_object *whole_reply);
/* A reply that more will follow. Only for a call with `more`. */
void call_continue(struct call *call, struct json_object *parameters);
