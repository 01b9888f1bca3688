/*
 * A wait as a file holds it: a sample of the event `offcpu-time`, whose period is in nanoseconds
 * and whose address packs what perf's format has no field for.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WAIT_EVENT_NAME "offcpu-time"

enum wait_state {
	WAIT_UNKNOWN, /* in a file of 'perf record --off-cpu' */
	WAIT_SLEEPING,
	WAIT_DISK,
	WAIT_RUNNABLE,
};

struct wait_slice {
	enum wait_state state;
	bool estimate; /* it stands for many short waits, so it has no place in time but its end */
	uint64_t end;  /* as in records; never after its sample's time */
	uint64_t length; /* nanoseconds */
};

#define WAIT_STATE_MASK 3U
#define WAIT_ESTIMATE_BIT 4U
#define WAIT_LAG_SHIFT 8

static inline uint64_t wait_slice_address(const struct wait_slice *slice, uint64_t time)
{
	return (time - slice->end) << WAIT_LAG_SHIFT | (slice->estimate ? WAIT_ESTIMATE_BIT : 0) |
	       slice->state;
}

static inline struct wait_slice wait_slice_of(uint64_t time, uint64_t period, uint64_t address)
{
	uint64_t lag = address >> WAIT_LAG_SHIFT;
	enum wait_state state = (enum wait_state)(address & WAIT_STATE_MASK);

	return (struct wait_slice){
		.state = state,
		.estimate = address & WAIT_ESTIMATE_BIT || state == WAIT_UNKNOWN,
		.end = lag < time ? time - lag : 0,
		.length = period,
	};
}
