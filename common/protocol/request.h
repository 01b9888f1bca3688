/* From the text of a message to a method and its checked parameters. */
#pragma once

#include "common/protocol/methods.h"

struct request {
	enum method_id method;
	struct json_object *parameters; /* an object */
	bool oneway, more;
};

/* NULL, or the whole reply that refuses the message. Either way, clear the request afterwards. */
struct json_object *request_parse(const char *message, size_t size, struct request *ret) MUST_USE;
void request_clear(struct request *request);
