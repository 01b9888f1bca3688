/* The stretch of a recording that a user asks for. */
#pragma once

#include "common/base/units.h"

/* Inclusive. 0 leaves that end open. */
struct time_range {
	uint64_t since, until; /* by the wall clock */
	uint64_t first, last;  /* as in records, for files that don't know the wall clock too */
};

enum range_end { RANGE_START, RANGE_END };

/*
 * Sets one end from "-10m", "10m ago", "now", "14:05", "yesterday 14:05", "2026-12-25 14:05:09" or
 * RFC 3339, which are local unless they say otherwise, or from seconds as script prints them, such
 * as "4478.0239".
 */
struct error *time_range_set(struct time_range *range, enum range_end end, const char *text,
			     uint64_t now) MUST_USE;
/* One of those times, other than seconds, by the wall clock. */
struct error *moment_parse(const char *text, uint64_t now, uint64_t *ret) MUST_USE;
/* "2026-12-25 14:05:09.250", in local time. */
struct short_text moment_format(uint64_t wall);
/* "A..B", where either side may be empty. */
struct error *time_range_parse(const char *text, uint64_t now, struct time_range *ret) MUST_USE;
/* Refuses a range that ends before it starts. */
struct error *time_range_check(const struct time_range *range) MUST_USE;
struct time_range time_range_intersect(struct time_range a, struct time_range b);

static inline bool time_range_needs_wall_clock(const struct time_range *range)
{
	return range->since || range->until;
}
