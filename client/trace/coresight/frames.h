/*
 * A sink that several CPUs share packs their bytes into frames, in which a trace id says whose the
 * next ones are. This sorts them out again.
 */
#pragma once

#include "common/base/buffer.h"

#define FRAME_SIZE 16
#define TRACE_IDS 128

/* All zeros is the start of a run of frames. */
struct frame_reader {
	uint8_t id;			  /* 0 is nobody's, as is whatever precedes the first id */
	struct buffer sources[TRACE_IDS]; /* by id */
};

void frame_reader_clear(struct frame_reader *reader);
/* The driver writes this over the oldest frame where the sink has wrapped. */
bool frame_is_barrier(const uint8_t frame[FRAME_SIZE]);
/* Appends the frame's bytes to their sources. */
void frame_reader_add(struct frame_reader *reader, const uint8_t frame[FRAME_SIZE]);
