#include "client/sources/moment.h"

#include "common/base/calendar.h"
#include "common/base/text.h"

#include <stdio.h>

#define SECONDS_MAX (UINT64_MAX / NS_PER_S - 1)
#define DAY (24 * 3600)

/* The times at which a clock showed one reading: two when it was set back, none when forward. */
struct occurrences {
	time_t times[2];
	size_t count;
};

static long local_offset(time_t time)
{
	struct tm fields;

	return localtime_r(&time, &fields) ? fields.tm_gmtoff : 0;
}

/* The midnight that began the day, as the reading's clock showed it. */
static time_t midnight_before(uint64_t wall, const struct calendar_time *reading)
{
	time_t time = (time_t)(wall / NS_PER_S);

	time += reading->has_zone ? reading->zone : local_offset(time);
	return time - time % DAY;
}

static bool read_clock(const char *text, uint64_t now, struct calendar_time *ret)
{
	const char *today = text_after(text, "today"), *yesterday = text_after(text, "yesterday");

	if (!today && !yesterday)
		return calendar_time_parse(text, ret);
	return calendar_time_parse_on(midnight_before(now, &(struct calendar_time){0}) -
					      (today ? 0 : DAY),
				      today ?: yesterday, ret);
}

static struct occurrences find_occurrences(const struct calendar_time *reading, time_t shown)
{
	struct occurrences found = {{shown - reading->zone}, reading->has_zone};
	/* No zone is a day from UTC, so these are the offsets on either side of any change. */
	const long offsets[] = {local_offset(shown - DAY), local_offset(shown + DAY),
				local_offset(shown)};

	for (size_t i = 0; !reading->has_zone && i < ARRAY_SIZE(offsets) && found.count < 2; i++) {
		time_t time = shown - offsets[i];

		if (local_offset(time) == offsets[i] && (!found.count || time != found.times[0]))
			found.times[found.count++] = time;
	}
	if (found.count == 2 && found.times[0] > found.times[1])
		found = (struct occurrences){{found.times[1], found.times[0]}, 2};
	if (!found.count) /* when it would have come */
		found.times[0] = shown - offsets[0];
	return found;
}

/* For a time without a date: today's, unless that lies on the wrong side of `now` or `after`. */
static struct occurrences find_nearest(const struct calendar_time *reading, uint64_t now,
				       uint64_t after)
{
	time_t shown = midnight_before(after ?: now, reading) + reading->shown;
	struct occurrences found = find_occurrences(reading, shown);

	if (after && (uint64_t)found.times[found.count == 2] * NS_PER_S + reading->fraction < after)
		return find_occurrences(reading, shown + DAY);
	if (!after && found.times[0] > (time_t)(now / NS_PER_S))
		return find_occurrences(reading, shown - DAY);
	return found;
}

static uint64_t wall_of(const struct calendar_time *reading, time_t time)
{
	return time < 0 ? 0 : MIN((uint64_t)time, SECONDS_MAX) * NS_PER_S + reading->fraction;
}

static struct error *resolve(const char *text, const struct calendar_time *reading, uint64_t now,
			     uint64_t after, uint64_t *ret)
{
	struct occurrences found = reading->has_date ? find_occurrences(reading, reading->shown)
						     : find_nearest(reading, now, after);
	uint64_t first = wall_of(reading, found.times[0]);
	uint64_t second = found.count == 2 ? wall_of(reading, found.times[1]) : first;

	*ret = first < after ? second : first;
	if (!reading->has_time) /* a day begins once, whatever its clocks do */
		return NULL;
	if (!found.count)
		return error_hint(
			error_new(ERROR_USAGE,
				  "There was no '%s': daylight saving time skipped it.", text),
			"Give a time before or after the change, or add a zone such as %s.",
			moment_zone(first).text);
	if (*ret != second && second <= now)
		return error_hint(error_new(ERROR_USAGE,
					    "'%s' is ambiguous: it came twice when daylight saving "
					    "time ended.",
					    text),
				  "Write '%s %s' for the first, or '%s %s' for the second.", text,
				  moment_zone(first).text, text, moment_zone(second).text);
	return NULL;
}

static bool read_age(const char *text, uint64_t *ret)
{
	bool ago = text_ends_with(text, " ago");

	if (*text != '-' && !ago)
		return text_equal(text, "now");

	AUTO_FREE char *duration =
		*text == '-' ? xstrdup(text + 1) : xstrndup(text, strlen(text) - strlen(" ago"));
	AUTO(error_free) struct error *error = duration_parse(duration, ret);

	return !error;
}

struct error *moment_parse(const char *text, uint64_t now, uint64_t after, struct moment *ret)
{
	struct calendar_time reading = {0};
	uint64_t age = 0, wall = 0;
	bool relative = read_age(text, &age);

	if (relative)
		wall = now - MIN(age, now);
	else if (read_clock(text, now, &reading))
		TRY(resolve(text, &reading, now, after, &wall));
	else
		return error_hint(error_new(ERROR_USAGE, "'%s' is not a time.", text),
				  "Write -10m, 14:05 or '2026-12-25 14:05:09'.");
	*ret = (struct moment){MAX(wall, 1), relative};
	return NULL;
}

struct short_text moment_zone(uint64_t wall)
{
	long offset = local_offset((time_t)(wall / NS_PER_S));
	struct short_text zone = {"UTC"};

	if (offset)
		(void)snprintf(zone.text, sizeof(zone.text), "%c%02d:%02d", offset < 0 ? '-' : '+',
			       (int)labs(offset) / 3600, (int)labs(offset) / 60 % 60);
	return zone;
}

static struct short_text format_reading(uint64_t wall, bool with_zone)
{
	time_t seconds = (time_t)(wall / NS_PER_S);
	struct short_text result = {""};
	struct tm fields;
	size_t length = localtime_r(&seconds, &fields)
				? strftime(result.text, sizeof(result.text), "%F %T", &fields)
				: 0;

	(void)snprintf(result.text + length, sizeof(result.text) - length, ".%03u%s%.6s",
		       (unsigned)(wall % NS_PER_S / NS_PER_MS), with_zone ? " " : "",
		       with_zone ? moment_zone(wall).text : "");
	return result;
}

struct short_text moment_format(uint64_t wall)
{
	return format_reading(wall, true);
}

struct short_text moment_format_rfc3339(uint64_t wall)
{
	long offset = local_offset((time_t)(wall / NS_PER_S));
	struct short_text text = time_format(wall + (uint64_t)offset * NS_PER_S);
	char *zone = strchr(text.text, 'Z');

	if (offset)
		(void)snprintf(zone, sizeof(text.text) - (size_t)(zone - text.text), "%.6s",
			       moment_zone(wall).text);
	return text;
}

char *moment_format_span(uint64_t from, uint64_t to)
{
	bool one_zone = text_equal(moment_zone(from).text, moment_zone(to).text);

	return xasprintf("%s to %s", format_reading(from, !one_zone).text, moment_format(to).text);
}
