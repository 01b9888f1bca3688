/* POST requests to the fleet's server, with libcurl. They share one connection. */
#pragma once

#include "client/sources/fleet_address.h"
#include "common/base/buffer.h"
#include "common/base/error.h"

struct http_request {
	const char *url;
	const void *body;
	size_t size;
	bool compress;
};

struct http_reply {
	long status;
	struct buffer body;
};

struct http;

struct error *http_open(const struct fleet_address *address, struct http **ret) MUST_USE;
void http_close(struct http *http); /* takes NULL */

/* A whole reply is no error, whatever its status. The caller clears its body either way. */
struct error *http_post(struct http *http, const struct http_request *request,
			struct http_reply *ret) MUST_USE;
