/*
 * A local copy of a session's files, made through Read: DIRECTORY/NAME.perf.data for each, and the
 * binaries that they name in DIRECTORY/binaries. What is already there is not copied again.
 */
#pragma once

#include "client/link/link.h"

struct mirror_request {
	const char *session;
	const char *directory; /* made if missing */
	const char *store;     /* NULL: DIRECTORY/binaries */
	uint64_t since, until; /* wall clock; 0: no bound */
	bool open_file;	       /* also the file being written, as far as it goes */
};

struct mirror_result {
	struct strings paths;	/* the local files in the range, oldest first */
	size_t files, binaries; /* how many were copied this time */
	uint64_t bytes;
	struct json_object
		*last_needs; /* for each binary, the latest start of a file that names it */
	uint64_t open_since; /* the start of a file in the range that is being written, or 0 */
};

struct error *mirror_update(struct link *link, const struct mirror_request *request,
			    struct mirror_result *ret) MUST_USE;
void mirror_result_clear(struct mirror_result *result);
