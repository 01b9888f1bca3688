/*
 * Cuts a run of bytes into records, and expands the compressed ones. Records stay where they were
 * read, in blocks that are counted, so that sorting them copies nothing.
 */
#pragma once

#include "common/perfdata/format.h"
#include "common/perfdata/reader_input.h"

#include <zstd.h>

#define RECORD_BLOCK_SIZE (256 * 1024)

struct record_block {
	size_t references;
	struct record_block *next_spare;
	uint8_t bytes[RECORD_BLOCK_SIZE];
};

/* The unread part of a block. */
struct record_window {
	struct record_block *block;
	size_t start, end;
};

struct record_stream {
	struct reader_input *input;
	uint64_t offset;  /* in the input, of the start of `stored` */
	uint64_t limit;	  /* where the records end; UINT64_MAX for the end of the input */
	size_t read_size; /* the most that is read at once */
	struct record_window stored, expanded;
	struct record_window copies; /* of records that can't be used in place */
	struct record_block *spares;
	size_t blocks_in_use;

	bool leave_compressed; /* for a user who wants only what lies outside compression */
	ZSTD_DStream *zstd;
	struct buffer compressed_bytes; /* of the last compressed record */
	ZSTD_inBuffer compressed;	/* how far into them zstd is */
	uint64_t compressed_offset;
	bool expanding; /* zstd may have more to give without further input */

	struct buffer tracing_data; /* what followed the last TRACING_DATA record */
	bool ended;
	char *damage; /* why it ended early, as the rest of a sentence about the file; or NULL */
};

struct stored_record {
	const struct perf_event_header *header;
	struct record_block *block; /* take a reference to keep the record past the next one */
	uint64_t offset;
};

void record_stream_init(struct record_stream *stream, struct reader_input *input, uint64_t offset,
			uint64_t limit);
/* After every reference to its blocks has been released. */
void record_stream_clear(struct record_stream *stream);

/* False at the end. */
bool record_stream_next(struct record_stream *stream, struct stored_record *ret);
void record_stream_release(struct record_stream *stream, struct record_block *block);
