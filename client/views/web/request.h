/* What the page may ask of `view`, and who may ask. All of it comes from outside. */
#pragma once

#include "client/profile/filter.h"

/* A request is let in only if it has both. */
struct web_gate {
	const char *host;   /* "127.0.0.1:PORT" */
	const char *prefix; /* "/SECRET/" */
};

/* What follows the prefix in `target`, or NULL to refuse the request. `host` may be NULL. */
const char *web_gate_admit(const struct web_gate *gate, const char *host, const char *target);

enum web_resource {
	WEB_PAGE,
	WEB_SETTINGS,
	WEB_PROFILE,
	WEB_LISTING, /* a function's source and instructions */
	WEB_CALLS,
	WEB_UNKNOWN,
};

/* All zeros is the page. No part of it names a file. */
struct web_request {
	enum web_resource resource;
	struct time_range range; /* steady times, like those of the replies */
	struct filter_options filters;
	enum frames_shown frames;
	char *measure; /* NULL for the default */

	/* For a profile; see struct profile_needs. */
	struct strings labels;
	bool stacks;
	uint64_t step, points;

	char *function;	   /* for a listing */
	uint64_t shortest; /* for calls: shorter ones are left out */
};

/* From "RESOURCE?KEY=VALUE&...". Every error is an ERROR_USAGE. Clear *ret either way. */
struct error *web_request_parse(const char *text, struct web_request *ret) MUST_USE;
void web_request_clear(struct web_request *request);
