/*
 * A copy of an archive on the disk, so that a start need not open each file of a long history. It
 * only saves time: one that is missing, damaged or old leaves more files to be read.
 */
#pragma once

#include "daemon/storage/archive.h"

/* It points into the bytes that it was made from. All zeros knows no file. */
struct archive_cache {
	uint64_t written; /* wall clock */
	const struct cached_file *files;
	size_t file_count;
	const struct binary_span *binaries;
	size_t binary_count;
};

void archive_cache_encode(const struct archive *archive, struct buffer *out);
struct archive_cache archive_cache_decode(const struct buffer *bytes);

/* Adds a file of the directory to the archive. False if it is unknown, or has changed since. */
bool archive_cache_add_file(const struct archive_cache *cache, int dir_fd, const char *name,
			    uint64_t sequence, struct archive *archive);
/* After the last file. */
void archive_cache_add_binaries(const struct archive_cache *cache, struct archive *archive);
