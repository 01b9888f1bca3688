/* The bytes under a reader: a file, or a stream whose beginning can be read a second time. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <sys/types.h>

/* Bytes of a file that have been read ahead of need. */
struct input_window {
	uint64_t offset;
	struct buffer bytes;
};

struct reader_input {
	int fd;
	char *name;
	bool seekable;
	uint64_t size;	    /* of a file, when it was opened; 0 for a stream */
	bool keeping;	    /* what a stream gives is still added to `kept` */
	struct buffer kept; /* a stream's first bytes */
	struct input_window windows[2];
};

/* Takes `fd`. */
void reader_input_init(struct reader_input *input, int fd, const char *name);
void reader_input_clear(struct reader_input *input);

/*
 * A file describes itself in many small sections, at its start and after its records. This reads
 * what lies at `offset` in one go, in the place of the older of two such windows.
 */
void reader_input_read_ahead(struct reader_input *input, uint64_t offset);

/* As pread. Past what was kept, a stream must be read in order. */
ssize_t reader_input_read(struct reader_input *input, uint64_t offset, void *out, size_t size);
/* Replaces `out` with a part of a file. False when the file does not hold all of it. */
bool reader_input_load(struct reader_input *input, uint64_t offset, uint64_t size,
		       struct buffer *out);
/* Turns a stream that is still `keeping` into an unnamed temporary file with all of its bytes. */
struct error *reader_input_spool(struct reader_input *input) MUST_USE;
