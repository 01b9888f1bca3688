/*
 * A directory of files that may be lost at any time, from which the least recently used make way
 * for new ones. Several programs may use it at once, so a reader must check what it gets.
 */
#pragma once

#include "common/base/file.h"

struct cache_file {
	char *name;
	uint64_t size, used; /* the room that it takes; a wall-clock time */
};

struct cache_directory {
	char *path;
	uint64_t size_max;
	uint64_t opened; /* what has been used since this wall-clock time is not removed */
	int read_fd;	 /* -1 if there was no directory to read */

	/* From the first write on. */
	bool listed;
	int write_fd;			 /* -1 if it can't be made */
	uint64_t size;			 /* of all files */
	VECTOR(struct cache_file) files; /* those that were there; the last is the first to go */
};

void cache_directory_init(struct cache_directory *directory, const char *path, uint64_t size_max);
void cache_directory_clear(struct cache_directory *directory);

/* Any thread may call it. Appends the file, and marks it as used. */
bool cache_directory_read(const struct cache_directory *directory, const char *name, size_t limit,
			  struct buffer *out);
void cache_directory_write(struct cache_directory *directory, const char *name, const void *data,
			   size_t size);
void cache_directory_remove(struct cache_directory *directory, const char *name);
