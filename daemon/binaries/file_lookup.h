/*
 * Finds files as a traced process sees them, and gives O_PATH descriptors. Any lookup can wait for
 * ever on a dead mount, so the daemon makes only cached ones. A reader makes the others.
 */
#pragma once

#include "common/perfdata/record.h"

#include <sys/stat.h>

struct found_file {
	int fd; /* -1, with errno set, if it was not found */
	struct stat status;
	bool is_mapped; /* it was found through the mapping's own process */
};

struct mapping_lookup {
	struct mmap_record mmap;
	uint64_t wall_time; /* as for catalog_notice_mapping */
	/* A process whose root may lead to the file when the mapping's own has gone, or 0. */
	int32_t neighbour;
};

/* The very file that a mapping shows, if it is a regular one. */
struct found_file mapping_lookup(const struct mapping_lookup *lookup);
/*
 * The same from what the kernel has cached, which often is not enough. `known` is the status of a
 * file that has been found for such a mapping before, or NULL.
 */
struct found_file mapping_lookup_cached(const struct mapping_lookup *lookup,
					const struct stat *known);

/* What `path` means in the root of `pid`, or to the daemon for 0. It never leads out of that root.
 */
struct found_file path_lookup(int32_t pid, const char *path);
/* A name in a directory. A link is not followed. */
struct found_file name_lookup(int dir_fd, const char *name);
/* These two fail with EAGAIN where the cache has no answer. */
struct found_file path_lookup_cached(int32_t pid, const char *path);
struct found_file name_lookup_cached(int dir_fd, const char *name);

/* fstat, without asking a remote file system. */
bool file_status_cached(int fd, struct stat *ret);

/* Whether it has the same contents, and has not been so much as renamed. */
bool file_is_untouched(const struct stat *a, const struct stat *b);
