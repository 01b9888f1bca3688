/* Times of day as people type and read them, in the local zone unless they name another. */
#pragma once

#include "common/base/units.h"

struct moment {
	uint64_t wall;
	bool relative; /* it counts back from now, and is no reading of a clock */
};

/*
 * "-10m", "10m ago", "now", "14:05", "yesterday 14:05", "2026-12-25 14:05:09" or RFC 3339. A time
 * of day is the last one that has passed, or else the first after `after` if that is not 0. One
 * that daylight saving skipped, or showed twice, is refused.
 */
struct error *moment_parse(const char *text, uint64_t now, uint64_t after, struct moment *ret)
	MUST_USE;

/* "UTC", or "+01:00": the local zone at that time. */
struct short_text moment_zone(uint64_t wall);
/* "2026-12-25 14:05:09.250 +01:00", which moment_parse reads. */
struct short_text moment_format(uint64_t wall);
/* "2026-12-25T14:05:09+01:00", as one word. A fraction is given only where there is one. */
struct short_text moment_format_rfc3339(uint64_t wall);
/* "FROM to TO", with the zone once unless it differs between them. The caller frees it. */
char *moment_format_span(uint64_t from, uint64_t to);
