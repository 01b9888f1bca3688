/* The answers to the page's requests, for the server and for the page in one file. */
#pragma once

#include "client/profile/query.h"
#include "client/views/web/request.h"

/* What the page shows. Set the first five, which are borrowed, and call web_source_open. */
struct web_source {
	const struct selection_options *options; /* a request replaces their filters and frames */
	struct code_tables *code;
	const char *measure, *label; /* that the page starts with; either may be NULL */
	const char *words;	     /* the rest of the command line, as a shell takes it */

	struct link *link; /* to another host, kept since ssh takes long to make one; or NULL */
	char *title;
	bool knows_wall_clock;
	bool clock_was_set; /* so a steady time means the same only to queries of all files */
	uint64_t origin; /* the page's times count from this steady time, a whole number of days */
	uint64_t length; /* from the first time that was recorded to the last, when last seen */
};

/*
 * Reads the sources once, so that a mistake is told at once. *ret has the totals of each value of
 * `label`, and must be freed before the next query. Clear the source either way.
 */
struct error *web_source_open(struct web_source *source, struct profile **ret) MUST_USE;
void web_source_clear(struct web_source *source);

/* For when the page is loaded: files that were missing may have come since. */
void web_source_retry_missing(struct web_source *source);
/* Asks what the page does when it starts. The filters are copies. */
struct web_request web_source_first_request(const struct web_source *source);
/* One profile at a time: each must be freed before the next query. */
struct error *web_source_query(struct web_source *source, const struct web_request *request,
			       const struct profile_needs *needs, struct profile **ret) MUST_USE;
/* The profile from which listings are made. */
struct error *web_source_query_leaves(struct web_source *source, const struct web_request *request,
				      struct profile **ret) MUST_USE;
struct error *web_listing(const struct profile *leaves, const char *function,
			  struct json_object **ret) MUST_USE;

/* For any resource but the page itself. It appends to an empty buffer. */
struct error *web_answer(struct web_source *source, const struct web_request *request,
			 struct buffer *out) MUST_USE;
