/* The last seconds of a recording that is going on, and when to look at them again. */
#pragma once

#include "client/sources/time_range.h"

/* Set the first three, and leave the rest zero. */
struct live_window {
	uint64_t length;
	uint64_t delay;	  /* between two frames; 0 fits it to what a frame costs */
	uint64_t started; /* when the recording began, by the wall clock; 0 when that is long ago */

	struct time_range range; /* open until there are any seconds to show */
	uint64_t interval;	 /* the delay in force */
	uint64_t moved_at;	 /* CLOCK_MONOTONIC */
	bool is_final;
};

/* Nanoseconds until it can move; UINT64_MAX if it never will. */
uint64_t live_window_wait(const struct live_window *window);
/* Moves to the latest seconds whose records have all reached the file. */
void live_window_advance(struct live_window *window);
/* Moves to the last seconds of a recording that has ended, for good. */
void live_window_finish(struct live_window *window, uint64_t ended);
/* Tells it the CPU time that a frame took. */
void live_window_charge(struct live_window *window, uint64_t cpu_time);
