/* From the words of a command line to files: paths, directories, bundles, a pipe and sessions. */
#pragma once

#include "client/link/link.h"
#include "client/sources/bundles.h"

#define SESSION_PREFIX "session:"
/* A running session's records reach its open file within this time. */
#define SESSION_WRITE_DELAY (1500 * NS_PER_MS)

struct source_request {
	char *const *words;
	size_t count;
	struct time_range range;
	const struct link_address
		*daemon;	 /* asked only about a word that may be a session's name */
	struct link *link;	 /* borrowed; an open one to that daemon, or NULL */
	struct bundles *bundles; /* keeps those that are unpacked */
	bool every_file;	 /* also those that are known, unopened, to lie outside the range */
};

/* Parts WORD@FROM..TO. It narrows *range, and the caller frees the word. */
struct error *source_split(const char *source, struct time_range *range, char **ret_word) MUST_USE;
/* Fills *ret, which starts as zeros. The caller clears it either way. */
struct error *sources_resolve(const struct source_request *request, struct source_files *ret)
	MUST_USE;
