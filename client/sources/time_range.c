#include "client/sources/time_range.h"

#include "common/base/text.h"

#include <ctype.h>
#include <stdio.h>

#define SECONDS_MAX (UINT64_MAX / NS_PER_S - 1)

static const char *const date_forms[] = {"%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y-%m-%d"};

/* Reads ".123" if it is there. */
static const char *read_fraction(const char *text, uint64_t *ns)
{
	*ns = 0;
	if (text[0] != '.' || !isdigit((unsigned char)text[1]))
		return text;
	text++;
	for (uint64_t unit = NS_PER_S / 10; isdigit((unsigned char)*text); text++, unit /= 10)
		*ns += unit * (uint64_t)(*text - '0');
	return text;
}

static bool parse_seconds(const char *text, uint64_t *ret)
{
	char *rest;
	uint64_t seconds = strtoull(text, &rest, 10), fraction;

	if (!isdigit((unsigned char)*text) || seconds > SECONDS_MAX ||
	    *read_fraction(rest, &fraction))
		return false;
	*ret = seconds * NS_PER_S + fraction;
	return true;
}

/* What follows the minutes: seconds, their fraction, and a zone. */
static bool read_time_tail(const char *text, struct tm *fields, uint64_t *fraction, bool *zoned,
			   long *zone)
{
	struct tm offset = {0};

	*fraction = 0;
	if (*text == ':') {
		text = strptime(text, ":%S", fields);
		if (!text)
			return false;
		text = read_fraction(text, fraction);
	}
	text += strspn(text, " ");
	*zoned = *text != '\0';
	if (*zoned && !text_equal(text, "UTC")) {
		text = strptime(text, "%z", &offset);
		if (!text || *text)
			return false;
	}
	*zone = offset.tm_gmtoff;
	return true;
}

static time_t fields_to_time(struct tm *fields, bool zoned, long zone)
{
	fields->tm_isdst = -1;
	return zoned ? timegm(fields) - zone : mktime(fields);
}

static void take_date(struct tm *fields, time_t when, bool zoned, long zone)
{
	struct tm date;

	when += zone;
	(zoned ? gmtime_r : localtime_r)(&when, &date);
	fields->tm_year = date.tm_year;
	fields->tm_mon = date.tm_mon;
	fields->tm_mday = date.tm_mday;
}

/* A time of day is the last one that is not after `latest`. */
static bool parse_calendar(const char *text, uint64_t latest, uint64_t *ret)
{
	struct tm fields;
	const char *rest = NULL;
	uint64_t fraction;
	bool zoned;
	long zone;

	for (size_t i = 0; i < ARRAY_SIZE(date_forms) && !rest; i++) {
		fields = (struct tm){0};
		rest = strptime(text, date_forms[i], &fields);
	}

	bool dated = rest != NULL;

	if (!dated) {
		fields = (struct tm){0};
		rest = strptime(text, "%H:%M", &fields);
	}
	if (!rest || !read_time_tail(rest, &fields, &fraction, &zoned, &zone))
		return false;
	if (!dated)
		take_date(&fields, (time_t)(latest / NS_PER_S), zoned, zone);

	int month = fields.tm_mon;
	time_t seconds = fields_to_time(&fields, zoned, zone);

	if (fields.tm_mon != month) /* such as 30 February */
		return false;
	if (!dated && seconds > 0 && (uint64_t)seconds > latest / NS_PER_S) {
		fields.tm_mday--;
		seconds = fields_to_time(&fields, zoned, zone);
	}
	*ret = seconds < 0 ? 0 : MIN((uint64_t)seconds, SECONDS_MAX) * NS_PER_S + fraction;
	return true;
}

/* `rest` is what follows the day's name. */
static bool parse_named_day(int days_ago, const char *rest, uint64_t now, uint64_t *ret)
{
	struct tm day = {.tm_hour = 12};

	take_date(&day, (time_t)(now / NS_PER_S), false, 0);
	day.tm_mday -= days_ago;
	timegm(&day); /* which carries into the month and the year */

	AUTO_FREE char *dated =
		xasprintf("%d-%d-%d%s", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday, rest);

	return (!*rest || *rest == ' ') && parse_calendar(dated, now, ret);
}

static bool parse_age(const char *text, size_t length, uint64_t now, uint64_t *ret)
{
	AUTO_FREE char *duration = xstrndup(text, length);
	uint64_t age = 0;
	AUTO(error_free) struct error *error = duration_parse(duration, &age);

	*ret = now - MIN(age, now);
	return !error;
}

static bool parse_wall(const char *text, uint64_t now, uint64_t latest, uint64_t *ret)
{
	const char *today = text_after(text, "today"), *yesterday = text_after(text, "yesterday");

	*ret = now;
	if (today || yesterday)
		return parse_named_day(today ? 0 : 1, today ?: yesterday, now, ret);
	if (*text == '-')
		return parse_age(text + 1, strlen(text + 1), now, ret);
	if (text_ends_with(text, " ago"))
		return parse_age(text, strlen(text) - strlen(" ago"), now, ret);
	return text_equal(text, "now") || parse_calendar(text, latest, ret);
}

static struct error *not_a_time(const char *text)
{
	return error_hint(error_new(ERROR_USAGE, "'%s' is not a time.", text),
			  "Write -10m, 14:05 or '2026-12-25 14:05:09'.");
}

struct error *moment_parse(const char *text, uint64_t now, uint64_t *ret)
{
	if (!parse_wall(text, now, now, ret))
		return not_a_time(text);
	*ret = MAX(*ret, 1);
	return NULL;
}

struct short_text moment_format(uint64_t wall)
{
	time_t seconds = (time_t)(wall / NS_PER_S);
	struct short_text result = {""};
	struct tm fields;
	size_t length = localtime_r(&seconds, &fields)
				? strftime(result.text, sizeof(result.text), "%F %T", &fields)
				: 0;

	(void)snprintf(result.text + length, sizeof(result.text) - length, ".%03u",
		       (unsigned)(wall % NS_PER_S / NS_PER_MS));
	return result;
}

struct error *time_range_set(struct time_range *range, enum range_end end, const char *text,
			     uint64_t now)
{
	/* "14:00..14:10" at 14:05 ends today, and so does "23:50..00:10" at 00:05. */
	uint64_t latest =
		end == RANGE_END && range->since ? range->since + 24 * 3600 * NS_PER_S - 1 : now;
	uint64_t time;

	if (parse_seconds(text, &time))
		*(end == RANGE_START ? &range->first : &range->last) = MAX(time, 1);
	else if (parse_wall(text, now, latest, &time))
		*(end == RANGE_START ? &range->since : &range->until) = MAX(time, 1);
	else
		return not_a_time(text);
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
	};
}
