/* A session's closed files, as a list in memory. */
#pragma once

#include "daemon/storage/file_info.h"

/* All zeros is empty. */
struct archive {
	VECTOR(struct file_info *) files; /* oldest first */
	uint64_t bytes;
	uint64_t last_sequence; /* the highest ever used, whether or not its file is still there */
	bool unrecovered;	/* an open file is left that could not be repaired */
};

void archive_clear(struct archive *archive);
void archive_file_free(struct file_info *file);

/* Takes the file, and puts it in its place. */
void archive_add(struct archive *archive, struct file_info *file);
/* The caller frees the file. */
struct file_info *archive_take(struct archive *archive, size_t index);
/* The index of the first file after that sequence number; the count if there is none. */
size_t archive_index_after(const struct archive *archive, uint64_t sequence);

/*
 * Adds the files of a directory that nobody is writing in, repairing those that were left open.
 * Appends a sentence to `problems` for each that gives trouble. It waits for the disk.
 */
struct error *archive_load(struct archive *archive, int dir_fd, struct strings *problems) MUST_USE;
/* The same for the open files alone, below a sequence number. Later ones may be in use. */
struct error *archive_recover(struct archive *archive, int dir_fd, uint64_t below,
			      struct strings *problems) MUST_USE;
