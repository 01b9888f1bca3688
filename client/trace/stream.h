/*
 * The trace of one buffer in one file. It is read in pieces that each run from a sync point to
 * a later one. The CPU forgets its addresses and calls there, so each piece decodes on its own.
 */
#pragma once

#include "client/trace/decoder.h"
#include "common/perfdata/reader.h"

/* Zeros that round an AUXTRACE record up to 8 bytes. */
#define CHUNK_PADDING_MAX 7

/* More than CHUNK_PADDING_MAX when `next` does not follow on. */
static inline uint64_t chunk_padding(const struct perfdata_aux_chunk *chunk,
				     const struct perfdata_aux_chunk *next)
{
	return chunk->offset + chunk->size - next->offset;
}

/* Bytes of a file that hold trace. */
struct extent {
	int fd;
	uint64_t file_offset, size;
	uint64_t reference; /* the CPU's counter when they were copied, or 0 */
	int32_t tid;	    /* whose they are, if no context switch says otherwise */
	bool starts_anew;   /* they don't follow on from the previous extent */
	bool lost_after;    /* trace is missing after them */
	bool blocked;	    /* the CPU could not trace then */
	uint64_t loss_time; /* when that was noticed, or 0 */
	size_t overlap; /* of the last bytes: the sync point that a later snapshot goes on from */

	/* A decoder that finds its own streams may set these. */
	uint64_t end_time; /* no step of theirs is later; or 0 */
	bool lost_before;
	uint32_t unit; /* which of the file's trace units wrote them */
};

struct stream {
	int32_t cpu, tid; /* a buffer has one or the other; -1 for the rest */
	VECTOR(struct extent) extents;

	size_t next_extent;
	uint64_t next_offset;  /* in that extent */
	struct buffer pending; /* read, and in no piece yet */
	uint32_t stretches;    /* unbroken runs of trace that have begun */
	bool in_stretch;
};

struct piece {
	struct buffer bytes;
	size_t size;	      /* the bytes after these are the next piece's sync point */
	struct extent source; /* the last one that it took bytes from */
	uint32_t stretch;     /* counts from 1 */
	bool first, last;     /* of its stretch */
};

void stream_clear(struct stream *stream);
uint64_t stream_size(const struct stream *stream);

static inline bool stream_has_more(const struct stream *stream)
{
	return stream->in_stretch || stream->next_extent < stream->extents.count;
}

/* Replaces the piece's contents. */
struct error *stream_read(struct stream *stream, const struct trace_decoder *decoder,
			  struct piece *piece) MUST_USE;

/* Appends part of an extent. */
struct error *extent_read(const struct extent *extent, uint64_t offset, size_t size,
			  struct buffer *out) MUST_USE;
/*
 * Snapshots of one buffer repeat whatever was not overwritten between them. This cuts both so
 * that they meet at one sync point, as rotated files do.
 */
struct error *extent_trim_overlap(const struct trace_decoder *decoder, struct extent *earlier,
				  struct extent *later) MUST_USE;
