/* The stretch of a recording that a user asks for. */
#pragma once

#include "client/sources/moment.h"

/* Inclusive. 0 leaves that end open. */
struct time_range {
	uint64_t since, until; /* by the wall clock */
	uint64_t first, last;  /* as in records, for files that don't know the wall clock too */
	bool dated; /* an end is a reading of the clock; otherwise both count back from now */
};

enum range_end { RANGE_START, RANGE_END };

/* Sets one end from a moment, or from seconds as script prints them, such as "4478.0239". */
struct error *time_range_set(struct time_range *range, enum range_end end, const char *text,
			     uint64_t now) MUST_USE;
/* "A..B", where either side may be empty. */
struct error *time_range_parse(const char *text, uint64_t now, struct time_range *ret) MUST_USE;
/* Refuses a range that ends before it starts. */
struct error *time_range_check(const struct time_range *range) MUST_USE;
struct time_range time_range_intersect(struct time_range a, struct time_range b);

static inline bool time_range_needs_wall_clock(const struct time_range *range)
{
	return range->since || range->until;
}

static inline bool time_range_is_open(const struct time_range *range)
{
	return !time_range_needs_wall_clock(range) && !range->first && !range->last;
}
