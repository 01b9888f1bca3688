#include "common/perfdata/reader_stream.h"

#include "common/perfdata/record.h"

#include <errno.h>
#include <inttypes.h>

#define HEADER_SIZE sizeof(struct perf_event_header)
#define RECORD_ROOM (UINT16_MAX + 1)
#define RECORDER_TYPE_END 128

void record_stream_init(struct record_stream *stream, struct reader_input *input, uint64_t offset,
			uint64_t limit)
{
	*stream = (struct record_stream){
		.input = input, .offset = offset, .limit = limit, .read_size = RECORD_BLOCK_SIZE};
}

void record_stream_clear(struct record_stream *stream)
{
	free(stream->stored.block);
	free(stream->expanded.block);
	free(stream->copies.block);
	while (stream->spares) {
		struct record_block *block = stream->spares;

		stream->spares = block->next_spare;
		free(block);
	}
	ZSTD_freeDStream(stream->zstd);
	buffer_clear(&stream->tracing_data);
	buffer_clear(&stream->compressed_bytes);
	free(stream->damage);
	*stream = (struct record_stream){0};
}

static struct record_block *block_take(struct record_stream *stream)
{
	struct record_block *block = stream->spares;

	if (block)
		stream->spares = block->next_spare;
	else
		block = xmalloc(sizeof(*block));
	block->references = 1;
	stream->blocks_in_use++;
	return block;
}

void record_stream_release(struct record_stream *stream, struct record_block *block)
{
	if (--block->references)
		return;
	block->next_spare = stream->spares;
	stream->spares = block;
	stream->blocks_in_use--;
}

static size_t window_size(const struct record_window *window)
{
	return window->end - window->start;
}

/* Makes sure that the largest record fits between the window's start and the end of its block. */
static void window_make_room(struct record_stream *stream, struct record_window *window)
{
	struct record_block *old = window->block;
	size_t size = window_size(window);

	if (old && window->start + RECORD_ROOM <= RECORD_BLOCK_SIZE)
		return;
	*window = (struct record_window){block_take(stream), window->start, size};
	if (old) {
		memcpy(window->block->bytes, old->bytes + window->start, size);
		record_stream_release(stream, old);
	}
	window->start = 0;
}

PRINTF_LIKE(2) static bool stop(struct record_stream *stream, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!stream->damage)
		stream->damage = xvasprintf(format, arguments);
	va_end(arguments);
	stream->ended = true;
	return false;
}

static bool stop_cut_short(struct record_stream *stream, uint64_t offset)
{
	return stop(stream, "is cut short at offset %" PRIu64, offset);
}

/* Reads once. False at the end of the records. */
static bool read_more(struct record_stream *stream)
{
	struct record_window *window = &stream->stored;
	uint64_t position = stream->offset + window_size(window);

	if (position >= stream->limit)
		return false;
	window_make_room(stream, window);

	ssize_t count =
		reader_input_read(stream->input, position, window->block->bytes + window->end,
				  MIN(MIN(RECORD_BLOCK_SIZE - window->end, stream->read_size),
				      stream->limit - position));

	if (count < 0)
		return stop(stream, "can't be read at offset %" PRIu64 ": %s", position,
			    strerror(errno));
	window->end += (size_t)count;
	return count > 0;
}

/* False for a header that no recorder writes, after which the next record can't be found. */
static bool record_header_is_plausible(const struct perf_event_header *header)
{
	bool from_recorder = header->type >= RECORD_ATTR && header->type < RECORDER_TYPE_END;

	return header->type && header->size >= HEADER_SIZE &&
	       (from_recorder || header->size % sizeof(uint64_t) == 0);
}

/* The bytes after a record that its size leaves out: AUX data, or tracepoint formats. */
static uint64_t record_payload_size(const struct perf_event_header *record)
{
	struct cursor body = record_body(record);

	if (record->type == RECORD_AUXTRACE)
		return cursor_u64(&body);
	return record->type == RECORD_TRACING_DATA ? cursor_u32(&body) : 0;
}

static bool has_payload(uint32_t type)
{
	return type == RECORD_AUXTRACE || type == RECORD_TRACING_DATA;
}

static void copy_record(struct record_stream *stream, const void *bytes, size_t size,
			struct stored_record *out)
{
	struct record_window *copies = &stream->copies;

	window_make_room(stream, copies);
	out->block = copies->block;
	out->header = memcpy(copies->block->bytes + copies->end, bytes, size);
	copies->start = copies->end += ALIGN_UP(size, sizeof(uint64_t));
}

/* Takes the window's first record if all of it is there. A bad header stops the stream. */
static bool window_take(struct record_stream *stream, struct record_window *window, uint64_t offset,
			struct stored_record *ret)
{
	struct perf_event_header header;

	if (window_size(window) < HEADER_SIZE)
		return false;

	const void *bytes = window->block->bytes + window->start;

	memcpy(&header, bytes, HEADER_SIZE);
	if (!record_header_is_plausible(&header))
		return stop(stream,
			    "is damaged at offset %" PRIu64 ": no record has type %u and size %u",
			    offset, header.type, header.size);
	if (window_size(window) < header.size)
		return false;
	ret->offset = offset;
	if (window->start % sizeof(uint64_t) || has_payload(header.type)) {
		copy_record(stream, bytes, header.size, ret);
	} else {
		ret->header = bytes;
		ret->block = window->block;
	}
	window->start += header.size;
	return true;
}

/* Moves past `size` bytes, and appends them to `out` unless that is NULL. */
static bool pass_payload(struct record_stream *stream, uint64_t size, struct buffer *out)
{
	struct record_window *window = &stream->stored;

	if (!out && stream->input->seekable && size > window_size(window)) {
		if (size > MIN(stream->limit, stream->input->size) - stream->offset)
			return false;
		stream->offset += size;
		window->start = window->end = ALIGN_UP(window->end, sizeof(uint64_t));
		return true;
	}
	while (size) {
		if (!window_size(window) && !read_more(stream))
			return false;

		size_t step = MIN(size, window_size(window));

		if (out)
			buffer_add(out, window->block->bytes + window->start, step);
		window->start += step;
		stream->offset += step;
		size -= step;
	}
	return true;
}

static void begin_expanding(struct record_stream *stream, const struct stored_record *record)
{
	struct cursor body = record_body(record->header);

	if (record->header->type == RECORD_COMPRESSED2)
		body = cursor_slice(&body, cursor_u64(&body));
	if (!stream->zstd)
		stream->zstd = ZSTD_createDStream();
	if (body.failed || !stream->zstd)
		stop(stream,
		     "is damaged at offset %" PRIu64 ": a compressed record has a bad length",
		     record->offset);
	/* Its bytes may be in `copies`, which records from inside it go on to fill. */
	stream->compressed_bytes.size = 0;
	buffer_add(&stream->compressed_bytes, body.at, body.left);
	stream->compressed = (ZSTD_inBuffer){stream->compressed_bytes.data, body.left, 0};
	stream->compressed_offset = record->offset;
	stream->expanding = true;
}

static void expand_more(struct record_stream *stream)
{
	struct record_window *window = &stream->expanded;

	window_make_room(stream, window);

	ZSTD_outBuffer out = {window->block->bytes, RECORD_BLOCK_SIZE, window->end};
	size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->compressed);

	if (ZSTD_isError(result)) {
		stop(stream,
		     "is damaged at offset %" PRIu64 ": a record can't be decompressed (%s)",
		     stream->compressed_offset, ZSTD_getErrorName(result));
		return;
	}
	window->end = out.pos;
	stream->expanding = out.pos == out.size || stream->compressed.pos < stream->compressed.size;
}

static bool next_expanded(struct record_stream *stream, struct stored_record *ret)
{
	while (!window_take(stream, &stream->expanded, stream->compressed_offset, ret)) {
		if (stream->ended || !stream->expanding)
			return false;
		expand_more(stream);
	}
	if (has_payload(ret->header->type))
		return stop(stream,
			    "is damaged at offset %" PRIu64 ": trace data is inside compression",
			    stream->compressed_offset);
	return true;
}

static bool reach_end(struct record_stream *stream)
{
	bool stopped_early = stream->limit != UINT64_MAX && stream->offset < stream->limit;

	if (stopped_early || window_size(&stream->stored) || window_size(&stream->expanded))
		stop_cut_short(stream, stream->offset);
	stream->ended = true;
	return false;
}

bool record_stream_next(struct record_stream *stream, struct stored_record *ret)
{
	if (stream->zstd && !stream->ended && next_expanded(stream, ret))
		return true;
	if (stream->ended)
		return false;
	while (!window_take(stream, &stream->stored, stream->offset, ret))
		if (stream->ended || !read_more(stream))
			return reach_end(stream);

	uint32_t type = ret->header->type;

	stream->offset += ret->header->size;
	if ((type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2) &&
	    !stream->leave_compressed) {
		begin_expanding(stream, ret);
	} else if (has_payload(type)) {
		stream->tracing_data.size = 0;
		if (!pass_payload(stream, record_payload_size(ret->header),
				  type == RECORD_TRACING_DATA ? &stream->tracing_data : NULL))
			stop_cut_short(stream, ret->offset);
	}
	return true;
}
