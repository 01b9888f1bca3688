/* Takes stock of a session's directory, and repairs the files that were left open in it. */
#pragma once

#include "daemon/storage/archive.h"

/* All zeros is empty. */
struct recovery {
	VECTOR(struct file_info) files; /* those that were repaired, oldest first */
	struct strings problems;	/* a sentence for each file that gave trouble */
	uint64_t last_sequence;
	bool unrecovered; /* as in struct archive */
};

void recovery_clear(struct recovery *recovery);

/* Repairs the open files below a sequence number. Later ones may be in use. */
struct error *recover_files(int dir_fd, uint64_t below, struct recovery *out) MUST_USE;

/*
 * Adds every file of a directory that nobody is writing in, repaired if need be. A long history
 * takes a while, so `progress` is called with `name` at the start and then now and then. `cache`
 * holds the bytes of an archive cache, and may be empty.
 */
struct error *archive_load(struct archive *archive, int dir_fd, const struct buffer *cache,
			   struct strings *problems, void (*progress)(const char *name),
			   const char *name) MUST_USE;
