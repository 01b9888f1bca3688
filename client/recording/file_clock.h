/*
 * How the times in one file's records relate to the wall clock, which may be set at any moment.
 *
 * A record's *wall* time is what the clock showed then. Its *steady* time is what the clock would
 * have shown had the session's later steps been made already, so steady times keep their order
 * and their distances.
 */
#pragma once

#include "client/recording/intervals.h"
#include "client/sources/time_range.h"
#include "common/perfdata/clock.h"

/* From one pair of clock readings to the next. The first also holds for all earlier times. */
struct clock_segment {
	uint64_t time, wall;
	int64_t step;	     /* how far the wall clock was set at its start; mostly 0 */
	int64_t later_steps; /* the sum of those after it, in this file and the session's next ones
			      */
};

/* Empty when the file does not know the wall clock. */
struct file_clock {
	struct clock_segment *items;
	size_t count, capacity;
};

/* `pairs` are oldest first. */
void file_clock_init(struct file_clock *clock, const struct clock_pair *pairs, size_t count);
void file_clock_clear(struct file_clock *clock);

static inline const struct clock_segment *file_clock_segment(const struct file_clock *clock,
							     uint64_t time)
{
	size_t low = 0;

	for (size_t high = clock->count; high - low > 1;) {
		size_t middle = (low + high) / 2;

		*(clock->items[middle].time <= time ? &low : &high) = middle;
	}
	return &clock->items[low];
}

/* Both are 0 when unknown. */
static inline uint64_t file_clock_wall(const struct file_clock *clock, uint64_t time)
{
	const struct clock_segment *segment = clock->count ? file_clock_segment(clock, time) : NULL;

	return segment ? segment->wall + (time - segment->time) : 0;
}

static inline uint64_t file_clock_steady(const struct file_clock *clock, uint64_t time)
{
	const struct clock_segment *segment = clock->count ? file_clock_segment(clock, time) : NULL;

	return segment ? segment->wall + (time - segment->time) + (uint64_t)segment->later_steps
		       : 0;
}

/* When the wall clock showed this: for a range's start the first time, for its end the last. */
uint64_t file_clock_time(const struct file_clock *clock, uint64_t wall, enum range_end end);
/* The same as a steady time, also for one before the records' clock began. */
uint64_t file_clock_steady_of(const struct file_clock *clock, uint64_t wall, enum range_end end);
/* Adds the record times that a range selects: by wall time if it is dated, else by steady time. */
void file_clock_select(const struct file_clock *clock, const struct time_range *range,
		       struct intervals *out);
