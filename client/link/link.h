/* A connection to a daemon, on this machine or over ssh. One thread uses it at a time. */
#pragma once

#include "client/link/address.h"
#include "common/base/error.h"
#include "common/base/json.h"

struct link;

/* Fails with ERROR_NO_DAEMON when nothing answers. Over ssh, the first call may tell that. */
struct error *link_open(const struct link_address *address, struct link **ret) MUST_USE;
void link_close(struct link *link);
DEFINE_CLEANUP(struct link, link_close)

/*
 * Calls a method, such as "Files". Takes `parameters`, which may be NULL. *ret is the reply's
 * parameters, which the caller releases. The daemon's error comes back with its kind and hint.
 */
struct error *link_call(struct link *link, const char *method, struct json_object *parameters,
			struct json_object **ret) MUST_USE;

/*
 * Sends a request that gets no reply, if there is room for it. Any thread may call this, also while
 * another waits for a reply. Takes `parameters`.
 */
void link_post(const struct link *link, const char *method, struct json_object *parameters);

/* Calls a method that answers with a stream. Takes `parameters`. */
struct error *link_subscribe(struct link *link, const char *method, struct json_object *parameters)
	MUST_USE;
/* The stream's next reply. *ret is NULL when `deadline` (CLOCK_MONOTONIC; 0: none) passes first. */
struct error *link_receive(struct link *link, uint64_t deadline, struct json_object **ret) MUST_USE;

/* False once the last reply has been received. */
bool link_is_streaming(const struct link *link);

/* A new {"name": NAME}, with which most methods' parameters begin. */
struct json_object *link_parameters(const char *session);

/* Takes a connected socket. */
struct link *link_adopt(int fd);
/* Runs `tracectl --json VERB` on address->host, and returns what it prints. */
struct error *link_run_remotely(const struct link_address *address, const char *verb,
				struct json_object **ret) MUST_USE;
