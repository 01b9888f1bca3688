/* Writes a tar archive that is compressed with zstd. Its members have no owner, and mode 0644. */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

struct tar_writer;

struct tar_totals {
	uint64_t unpacked, packed; /* bytes */
};

/* It borrows the stream. */
struct error *tar_writer_new(FILE *stream, struct tar_writer **ret) MUST_USE;
void tar_writer_free(struct tar_writer *writer);
DEFINE_CLEANUP(struct tar_writer, tar_writer_free)

/* A regular file, as far as it goes now, with its holes. `path` is for messages. */
struct error *tar_writer_add_file(struct tar_writer *writer, const char *name, int fd,
				  const char *path) MUST_USE;
struct error *tar_writer_add_bytes(struct tar_writer *writer, const char *name, const void *data,
				   size_t size) MUST_USE;
/* A second name for an earlier member. */
struct error *tar_writer_add_link(struct tar_writer *writer, const char *name, const char *earlier)
	MUST_USE;
struct error *tar_writer_finish(struct tar_writer *writer, struct tar_totals *ret) MUST_USE;
