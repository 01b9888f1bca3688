#include "common/base/calendar.h"

#include <ctype.h>
#include <string.h>

const char *fraction_read(const char *text, uint64_t *ret_ns)
{
	*ret_ns = 0;
	if (*text == '.')
		for (uint64_t unit = 100000000; isdigit((unsigned char)*++text); unit /= 10)
			*ret_ns += unit * (uint64_t)(*text - '0');
	return text;
}

static bool read_zone(const char *text, struct calendar_time *out)
{
	struct tm fields = {0};

	text += strspn(text, " ");
	out->has_zone = *text;
	if (!*text || strcmp(text, "UTC") == 0)
		return true;
	text = strptime(text, "%z", &fields);
	out->zone = fields.tm_gmtoff;
	return text && !*text;
}

static bool read_time_of_day(const char *text, struct calendar_time *out)
{
	struct tm fields = {0};
	const char *rest = strptime(text, "%H:%M", &fields);

	out->has_time = rest;
	if (!rest)
		return out->has_date && read_zone(text, out);
	if (*rest == ':') {
		rest = strptime(rest, ":%S", &fields);
		if (!rest)
			return false;
		rest = fraction_read(rest, &out->fraction);
	}
	out->shown += (fields.tm_hour * 60 + fields.tm_min) * 60 + fields.tm_sec;
	return read_zone(rest, out);
}

bool calendar_time_parse_on(time_t midnight, const char *rest, struct calendar_time *ret)
{
	*ret = (struct calendar_time){.shown = midnight, .has_date = true};
	return strchr(" T", *rest) && read_time_of_day(rest + (*rest == 'T'), ret);
}

bool calendar_time_parse(const char *text, struct calendar_time *ret)
{
	struct tm fields = {0};
	const char *rest = strptime(text, "%Y-%m-%d", &fields);
	int day = fields.tm_mday;

	*ret = (struct calendar_time){0};
	if (!rest)
		return read_time_of_day(text, ret);

	time_t midnight = timegm(&fields);

	/* timegm turns February 30 into a day of March. */
	return fields.tm_mday == day && calendar_time_parse_on(midnight, rest, ret);
}
