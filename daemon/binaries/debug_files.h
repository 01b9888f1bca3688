/* Finds a file's separate debug file, where debuggers look. */
#pragma once

#include "daemon/binaries/target_file.h"

/*
 * Adds a descriptor to `question` for each file that may be it, and the inspector picks the one
 * that belongs. `path` is in the root of `pid`, or in the daemon's for 0.
 */
void debug_files_offer(struct reader_pool *readers, struct message *question, int32_t pid,
		       const char *path, const struct file_identity *identity);
/* Closes them: all of the question's descriptors but its first. */
void debug_files_withdraw(struct message *question);
