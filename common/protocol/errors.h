/* The protocol's named errors, to and from the project's own. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/json.h"

#define PROTOCOL_INTERFACE "io.tracerd"
#define VARLINK_INTERFACE "org.varlink.service"

enum varlink_error {
	VARLINK_INTERFACE_NOT_FOUND,
	VARLINK_METHOD_NOT_FOUND,
	VARLINK_METHOD_NOT_IMPLEMENTED,
	VARLINK_INVALID_PARAMETER,
};

/* The whole reply for one of Varlink's own errors, with the value of its one field. */
struct json_object *varlink_error_reply(enum varlink_error which, const char *value);
/* The whole reply: {"error": "io.tracerd.NAME", "parameters": {"message", "hint"?}}. */
struct json_object *protocol_error_reply(const struct error *error);
/* The error that a whole reply carries, Varlink's own included, or NULL when it has none. */
struct error *protocol_reply_error(struct json_object *reply) MUST_USE;
/* Append the errors' declarations in Varlink's interface language. */
void protocol_errors_describe(struct buffer *out);
void varlink_errors_describe(struct buffer *out);
