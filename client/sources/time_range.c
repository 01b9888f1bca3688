#include "client/sources/time_range.h"

#include "common/base/calendar.h"

#include <ctype.h>

static bool parse_seconds(const char *text, uint64_t *ret)
{
	char *rest;
	uint64_t seconds = strtoull(text, &rest, 10), fraction;

	if (!isdigit((unsigned char)*text) || seconds >= UINT64_MAX / NS_PER_S ||
	    *fraction_read(rest, &fraction))
		return false;
	*ret = seconds * NS_PER_S + fraction;
	return true;
}

struct error *time_range_set(struct time_range *range, enum range_end end, const char *text,
			     uint64_t now)
{
	struct moment moment;
	uint64_t time;

	if (parse_seconds(text, &time)) {
		*(end == RANGE_START ? &range->first : &range->last) = MAX(time, 1);
		return NULL;
	}
	/* "14:00..14:10" at 14:05 ends today, and so does "23:50..00:10" at 00:05. */
	TRY(moment_parse(text, now, end == RANGE_END ? range->since : 0, &moment));
	*(end == RANGE_START ? &range->since : &range->until) = moment.wall;
	range->dated |= !moment.relative;
	return NULL;
}

struct error *time_range_parse(const char *text, uint64_t now, struct time_range *ret)
{
	const char *dots = strstr(text, "..");

	if (!dots)
		return error_new(ERROR_USAGE, "'%s' is not a range such as -25h..-24h.", text);

	AUTO_FREE char *start = xstrndup(text, (size_t)(dots - text));

	*ret = (struct time_range){0};
	if (*start)
		TRY(time_range_set(ret, RANGE_START, start, now));
	if (dots[2])
		TRY(time_range_set(ret, RANGE_END, dots + 2, now));
	return time_range_check(ret);
}

struct error *time_range_check(const struct time_range *range)
{
	if ((range->until && range->until < range->since) ||
	    (range->last && range->last < range->first))
		return error_new(ERROR_USAGE, "The time range ends before it starts.");
	return NULL;
}

static uint64_t earlier_end(uint64_t a, uint64_t b)
{
	return a && b ? MIN(a, b) : a | b;
}

struct time_range time_range_intersect(struct time_range a, struct time_range b)
{
	return (struct time_range){
		.since = MAX(a.since, b.since),
		.until = earlier_end(a.until, b.until),
		.first = MAX(a.first, b.first),
		.last = earlier_end(a.last, b.last),
		.dated = a.dated || b.dated,
	};
}
