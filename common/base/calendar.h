/* Dates and times of day as they are written: in RFC 3339, or the shorter ways that people type. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* What a clock showed. */
struct calendar_time {
	time_t shown; /* seconds since it showed 1970; since midnight, without a date */
	uint64_t fraction;
	bool has_date, has_time, has_zone;
	long zone; /* seconds east */
};

/* "2026-12-25T14:05:09.5+01:00", "2026-12-25 14:05", "2026-12-25" or "14:05:09 UTC". */
bool calendar_time_parse(const char *text, struct calendar_time *ret);
/* For what follows a date that the caller has read, such as "yesterday". */
bool calendar_time_parse_on(time_t midnight, const char *rest, struct calendar_time *ret);

/* Reads the ".123" after a number of seconds, if it is there, and gives what follows. */
const char *fraction_read(const char *text, uint64_t *ret_ns);
