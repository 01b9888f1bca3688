/* System calls, a line each. */
#pragma once

#include "client/views/script/script_frames.h"
#include "client/views/syscalls/call_reader.h"

/* Set the first three, and the symbols of `frames`. */
struct call_lines {
	bool json;
	uint64_t min_duration;
	struct script_frames frames;

	struct buffer out;
	uint64_t lost, lost_time, lost_wall; /* a loss that is still to be told, if it has a time */
	time_t second;			     /* the last one that was printed, and its text */
	char clock[sizeof("HH:MM:SS.")];
};

void call_lines_clear(struct call_lines *lines);

/* These three are a call_observer's. */
void call_lines_begin_call(void *lines, struct call *call, const struct recorded_sample *entry);
void call_lines_add_call(void *lines, const struct call *call);
void call_lines_add_loss(void *lines, uint64_t count, uint64_t time, uint64_t wall);
/* Whether call_lines_add_call would print it. */
bool call_lines_takes(const struct call_lines *lines, const struct call *call);

/* As text, says once that a call is still under way, if it has been for long. */
void call_lines_announce(void *lines, struct call *call);
void call_lines_flush(struct call_lines *lines);

/* All of a recording. */
struct error *call_lines_print(struct recording *recording, bool json) MUST_USE;
