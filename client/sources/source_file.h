/* One file that a source stands for, and what belongs with it. */
#pragma once

#include "client/sources/time_range.h"

#include <sys/stat.h>

#define STANDARD_INPUT_NAME "Standard input"
/* A session's file has it while it is being written. */
#define OPEN_SUFFIX ".open"

struct source_file {
	char *path;  /* a file, or perf's directory form; NULL for standard input */
	char *label; /* what messages call it; NULL: its path */
	struct time_range range;
	bool named; /* the user named this very file, so it is an error if it can't be read */
	/* For the open file of a session that was running: a wall-clock time that it has reached.
	 */
	uint64_t recorded_until;
};

struct source_files {
	struct source_file *items;
	size_t count, capacity;
	char *title;	       /* the sources as the user wrote them */
	bool has_range;	       /* some of them have a time range */
	struct strings absent; /* a sentence for each session that gave no file, saying why */
};

void source_files_clear(struct source_files *files);
void source_files_copy(struct source_files *to, const struct source_files *from);

static inline const char *source_name(const struct source_file *file)
{
	return file->label ?: file->path ?: STANDARD_INPUT_NAME;
}

/* False for a stream, which can be opened only once. */
bool source_is_regular(const struct source_file *file);
/* Whether it is a session's file that was still being written when it was listed. */
bool source_is_growing(const struct source_file *file);
/* Such a file may have been closed, and so renamed, since. The caller frees the result. */
char *source_present_path(const struct source_file *file);
/* These give the directory that belongs with the file, for the caller to free, or NULL. */
char *source_find_store(const struct source_file *file);
char *source_find_kcore(const struct source_file *file);

/* `type` is S_IFREG or S_IFDIR. */
bool path_exists_as(const char *path, mode_t type);
/* The name that an open file will get. The caller frees it. */
char *path_when_closed(const char *path);
