/* A traced program's file, which the daemon reaches through its readers. No call waits for long. */
#pragma once

#include "common/binaries/sparse_copy.h"
#include "daemon/binaries/file_lookup.h"
#include "daemon/binaries/reader_pool.h"

struct target_file {
	struct reader_pool *readers;
	struct subject subject;
	const struct patience *patience; /* may be NULL */

	int fd; /* O_PATH, unless it is the daemon's own file; -1 until it is found */
	struct stat status;
	bool is_mapped;	 /* it was found through the mapping's own process */
	bool may_change; /* otherwise it is an error if it no longer has that status */
};

#define TARGET_FILE(readers_, subject_, patience_)                                                 \
	((struct target_file){                                                                     \
		.readers = (readers_), .subject = (subject_), .patience = (patience_), .fd = -1})

/* For a file that has been found already, as it is now. Clearing it would close `fd`. */
struct target_file target_file_borrow(struct reader_pool *readers, int fd);
void target_file_clear(struct target_file *file);

/* A subject's file system. Never 0 for a device that a file can be on. */
static inline uint64_t file_system_of_device(uint32_t major_number, uint32_t minor_number)
{
	return (uint64_t)major_number << 32 | minor_number;
}

/* For a path in the root of `pid`, whose file system is not known before it has been looked up. */
struct subject subject_of_path(int32_t pid, const char *path);

/* As in file_lookup.h. They replace any descriptor that `file` has. */
struct error *target_file_find_mapping(struct target_file *file,
				       const struct mapping_lookup *lookup,
				       const struct stat *known) MUST_USE;
/* False if it takes a reader to tell. */
bool target_file_find_cached_mapping(struct target_file *file, const struct mapping_lookup *lookup,
				     const struct stat *known);
struct error *target_file_find_path(struct target_file *file, int32_t pid, const char *path)
	MUST_USE;
struct error *target_file_find_name(struct target_file *file, int dir_fd, const char *name)
	MUST_USE;

/* Replaces `out` with up to `size` bytes. `offset` is moved past a hole, if data follows that. */
struct error *target_file_read(const struct target_file *file, uint64_t *offset, size_t size,
			       struct buffer *out) MUST_USE;
/* As sparse_copy_run, to the end. */
struct error *target_file_copy(const struct target_file *file, int copy_fd,
			       struct sparse_copy *copy) MUST_USE;
/* Only some file systems can, and only within themselves. */
struct error *target_file_clone(const struct target_file *file, int copy_fd) MUST_USE;

/* A request about the file, for the caller to complete. It borrows the descriptor. */
struct message target_file_request(const struct target_file *file, uint32_t inspection);
/* Replaces the contents of `answer`. */
struct error *target_file_ask(const struct target_file *file, const struct message *request,
			      struct buffer *answer) MUST_USE;
