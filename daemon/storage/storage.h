/*
 * The data directory: its layout, its lock and who may read it. It never changes once open, so any
 * thread may use it. Every function may wait for the disk.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <sys/types.h>

/* Its members may use the socket and read the data. */
struct access_group {
	char *name;
	bool exists;
	gid_t id;
};

struct storage {
	char *path; /* absolute */
	char *store_path;
	int sessions_fd; /* holds the lock */
	int state_fd;
	struct access_group group;
};

/* Makes what is missing. With no group, or one that does not exist, the data is its user's alone.
 */
struct error *storage_open(const char *path, const char *group, struct storage **ret) MUST_USE;
void storage_close(struct storage *storage);
DEFINE_CLEANUP(struct storage, storage_close)

/* Appends the names of those that have a directory or a saved state. */
struct error *storage_list_sessions(const struct storage *storage, struct strings *out) MUST_USE;
/* Makes the directory if it is missing. */
struct error *storage_open_session(const struct storage *storage, const char *session, int *ret_fd)
	MUST_USE;
/* With its files and its saved state. */
struct error *storage_remove_session(const struct storage *storage, const char *session) MUST_USE;
/* Removes the session's directory if it is empty. */
void storage_abandon_session(const struct storage *storage, const char *session);

/* Appends the names in the session's directory, sorted. */
struct error *storage_list_files(const struct storage *storage, const char *session,
				 struct strings *out) MUST_USE;
/* An absolute path, for the caller to free. It does not touch the disk. */
char *storage_file_path(const struct storage *storage, const char *session, const char *file);
/* A recording's regular file, for reading. The name may come from a client. */
struct error *storage_open_file(const struct storage *storage, const char *session,
				const char *file, int *ret_fd) MUST_USE;
/* One that is missing is no error. */
struct error *storage_remove_file(const struct storage *storage, const char *session,
				  const char *file) MUST_USE;

struct error *storage_read_state(const struct storage *storage, const char *session,
				 struct buffer *out) MUST_USE;
struct error *storage_write_state(const struct storage *storage, const char *session,
				  const char *text) MUST_USE;
/* See archive_cache.h. */
struct error *storage_read_archive_cache(const struct storage *storage, const char *session,
					 struct buffer *out) MUST_USE;
struct error *storage_write_archive_cache(const struct storage *storage, const char *session,
					  const struct buffer *bytes) MUST_USE;

/* Bytes that a user without privileges can still write. UINT64_MAX where there is no telling. */
uint64_t storage_free_space(const struct storage *storage);
/* Whether a small file can be written and made durable. */
struct error *storage_try_writing(const struct storage *storage) MUST_USE;
