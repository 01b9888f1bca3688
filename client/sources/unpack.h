/*
 * Unpacks a bundle that may be hostile. It makes only directories and regular files, so no name
 * can lead out of the destination, and it sets no owner or mode from the archive.
 */
#pragma once

#include "common/base/error.h"

/* Whether a regular file starts as a tar archive or as zstd data. */
bool is_archive(const char *path);
/* Whether a bundle may have a member of this name. */
bool is_member_name(const char *name);

/*
 * Into an empty directory, of whose disk it takes at most `room` bytes. After an error, the caller
 * removes what is there.
 */
struct error *unpack_bundle(int fd, int dir_fd, uint64_t room) MUST_USE;
