#include "client/trace/coresight/frames.h"

/* The ids from this one up mark triggers and flushes, and carry no trace. */
#define FIRST_RESERVED_ID 0x70

void frame_reader_clear(struct frame_reader *reader)
{
	for (size_t id = 0; id < TRACE_IDS; id++)
		buffer_clear(&reader->sources[id]);
}

bool frame_is_barrier(const uint8_t frame[FRAME_SIZE])
{
	static const uint32_t barrier[] = {INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX};

	return memcmp(frame, barrier, FRAME_SIZE) == 0;
}

static inline void add_byte(struct frame_reader *reader, uint8_t id, uint8_t byte)
{
	if (id && id < FIRST_RESERVED_ID)
		buffer_add_char(&reader->sources[id], (char)byte);
}

/*
 * Odd bytes are data. An even byte is an id if its low bit is set, and the last byte has a bit for
 * each: the true low bit of data, or that an id holds only from the next even byte on.
 */
void frame_reader_add(struct frame_reader *reader, const uint8_t frame[FRAME_SIZE])
{
	for (unsigned at = 0; at < FRAME_SIZE; at += 2) {
		uint8_t flag = frame[FRAME_SIZE - 1] >> at / 2 & 1, before = reader->id;

		if (frame[at] & 1)
			reader->id = frame[at] >> 1;
		else
			add_byte(reader, reader->id, frame[at] | flag);
		if (at + 2 < FRAME_SIZE)
			add_byte(reader, flag ? before : reader->id, frame[at + 1]);
	}
}
