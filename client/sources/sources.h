/* From the words of a command line to files: paths, directories, a pipe and sessions. */
#pragma once

#include "client/link/link.h"
#include "client/sources/time_range.h"

#define STANDARD_INPUT_NAME "Standard input"

struct source_file {
	char *path; /* a file, or perf's directory form; NULL for standard input */
	struct time_range range;
	bool named; /* the user named this very file, so it is an error if it can't be read */
};

struct source_files {
	struct source_file *items;
	size_t count, capacity;
};

void source_files_clear(struct source_files *files);

/* Appends the files, but for those that are known, unopened, to lie outside the range. */
struct error *sources_resolve(char *const *words, size_t count, struct time_range range,
			      const struct link_address *daemon, struct source_files *out) MUST_USE;

/* False for a stream, which can be opened only once. */
bool source_is_regular(const struct source_file *file);
/* Whether it is a session's file that was still being written when it was listed. */
bool source_is_growing(const struct source_file *file);
/* Such a file may have been closed, and so renamed, since. The caller frees the result. */
char *source_present_path(const struct source_file *file);
/* These give the directory that belongs with the file, for the caller to free, or NULL. */
char *source_find_store(const struct source_file *file);
char *source_find_kcore(const struct source_file *file);
