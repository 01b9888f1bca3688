/* Opening files as a traced process sees them. Nothing but a regular file is ever opened. */
#pragma once

#include "common/perfdata/record.h"

#include <sys/stat.h>

/* An O_PATH descriptor of what `path` means in the root of `pid` (0: the daemon), or -1. */
int target_find(int32_t pid, const char *path);

bool target_exists(int32_t pid);

struct mapped_file {
	int fd; /* -1: it could not be had */
	struct stat status;
	bool is_mapped; /* it was found through the mapping's own process */
};

/*
 * The very file that a mapping shows. `wall_time` is as for catalog_notice_mapping. `neighbour`
 * is a process whose root may lead to the file when the mapping's own process has gone, or 0.
 */
struct mapped_file mapped_file_open(const struct mmap_record *mmap, uint64_t wall_time,
				    int32_t neighbour);

uint64_t timespec_to_ns(struct timespec time);
/* As far as a file's size and time of modification show. */
bool file_has_same_contents(const struct stat *a, const struct stat *b);
/* The same, and not so much as renamed since. */
bool file_is_untouched(const struct stat *a, const struct stat *b);
