#include "client/views/history/history.h"

#include "client/terminal/terminal.h"
#include "client/views/overview.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define BAR_WIDTH_MIN 10
#define BAR_WIDTH_PIPED 50
#define BESIDE_BAR 60 /* columns for the time, the figures and a note */

/* Groups differ in their marks too, so a chart reads without colours. */
static const struct group_look {
	char mark;
	enum colour colour;
} looks[CHART_GROUPS_MAX + 1] = {
	{'#', COLOUR_RED},  {'=', COLOUR_GREEN}, {'+', COLOUR_YELLOW}, {'o', COLOUR_BLUE},
	{'x', COLOUR_CYAN}, {'*', COLOUR_NONE},	 {'.', COLOUR_DIM},
};

/* What is noted beside one step. */
struct step_notes {
	const struct recorded_gap *gap;
	const struct trigger_note *trigger; /* the first */
	size_t triggers;
};

struct chart {
	const struct profile *profile;
	const struct series *series;
	double columns_per_unit;
	int value_width;
	struct step_notes *notes; /* for each point */
};

/* In a form that a range takes: RFC 3339, or seconds where the time of day is unknown. */
static struct short_text time_of(const struct profile *profile, uint64_t start, bool local)
{
	uint64_t wall = summary_wall_time(&profile->summary, start);
	struct short_text text;

	if (profile->summary.knows_wall_clock)
		return local ? moment_format_rfc3339(wall) : time_format(wall);
	(void)snprintf(text.text, sizeof(text.text), "%" PRIu64 ".%06" PRIu64,
		       (uint64_t)(start / NS_PER_S), (uint64_t)(start % NS_PER_S / NS_PER_US));
	return text;
}

static void print_marks(size_t group, long count)
{
	fputs(terminal_colour(looks[group].colour), stdout);
	while (count-- > 0)
		putchar(looks[group].mark);
	fputs(terminal_colour(COLOUR_NONE), stdout);
}

/* Each group ends where the sum so far does, so that rounding never adds up. */
static void print_bar(const struct chart *chart, size_t point)
{
	const struct series *series = chart->series;
	amount_t sum = 0;
	long drawn = 0;

	for (size_t group = 0; group < MAX(series->groups.count, 1); group++) {
		sum += series->groups.count ? series_value(series, point, group)
					    : series->points.items[point].value;

		long end = lround((double)sum * chart->columns_per_unit);

		print_marks(group, end - drawn);
		drawn = end;
	}
}

/* The first point that does not end by that time; their number if there is none. */
static size_t point_at(const struct series *series, uint64_t steady)
{
	uint64_t first = series->points.items->start;

	return MIN((MAX(steady, first) - first) / series->step, series->points.count);
}

static void place_notes(struct chart *chart)
{
	const struct recording_summary *summary = &chart->profile->summary;
	const struct series *series = chart->series;

	if (!series->points.count || !summary->knows_wall_clock)
		return;

	uint64_t first = series->points.items->start;

	VECTOR_EACH(gap, &summary->gaps) {
		uint64_t start = summary_steady_time(summary, gap->start),
			 end = start + gap->length;

		for (size_t i = point_at(series, start);
		     i < series->points.count && series->points.items[i].start < end; i++)
			chart->notes[i].gap = gap;
	}
	VECTOR_EACH(trigger, &summary->triggers) {
		uint64_t time = summary_steady_time(summary, trigger->wall);
		struct step_notes *notes = &chart->notes[point_at(series, time)];

		if (time >= first && !notes->triggers++)
			notes->trigger = trigger;
	}
}

static void print_notes(const struct step_notes *notes, const struct series_point *point)
{
	if (notes->gap || !point->recorded_ns) {
		AUTO_FREE char *printable =
			text_printable(notes->gap ? notes->gap->cause : "no file");

		printf("%s gap (%s)%s", terminal_colour(COLOUR_DIM), printable,
		       terminal_colour(COLOUR_NONE));
	}
	if (!notes->triggers)
		return;

	AUTO_FREE char *printable = text_printable(notes->trigger->text);

	printf("%s trigger %s", terminal_colour(COLOUR_BOLD), printable);
	if (notes->triggers > 1)
		printf(" and %zu more", notes->triggers - 1);
	fputs(terminal_colour(COLOUR_NONE), stdout);
}

static void print_point(const struct chart *chart, size_t index)
{
	const struct series_point *point = &chart->series->points.items[index];
	const struct measure *measure = chart->profile->measure;
	struct short_text rate = {"-"};

	if (point->recorded_ns)
		rate = measure_format_rate(measure, (double)point->value * NS_PER_S /
							    (double)point->recorded_ns);
	printf("%s  %*s  %8s |", time_of(chart->profile, point->start, true).text,
	       chart->value_width, amount_format(point->value, measure->unit).text, rate.text);
	print_bar(chart, index);
	print_notes(&chart->notes[index], point);
	putchar('\n');
}

static void print_legend(const struct series *series)
{
	for (size_t group = 0; group < series->groups.count; group++) {
		AUTO_FREE char *name = text_printable(series->groups.items[group]);

		fputs(group ? "" : "\n", stdout);
		print_marks(group, 2);
		printf(" %s\n", name);
	}
}

void history_print_chart(const struct profile *profile, const struct series *series)
{
	size_t width = terminal_width()
			       ? MAX(terminal_width(), BESIDE_BAR + BAR_WIDTH_MIN) - BESIDE_BAR
			       : BAR_WIDTH_PIPED;
	AUTO_FREE struct step_notes *notes = xcalloc(series->points.count + 1, sizeof(*notes));
	struct chart chart = {profile, series, .notes = notes};
	amount_t highest = 1;

	VECTOR_EACH(point, &series->points) {
		highest = MAX(highest, point->value);
		chart.value_width =
			MAX(chart.value_width,
			    (int)strlen(amount_format(point->value, profile->measure->unit).text));
	}
	chart.columns_per_unit = (double)width / (double)highest;
	place_notes(&chart);
	terminal_page_result();
	overview_print(&profile->summary, profile);
	if (series->points.count)
		printf("Each line is a step of %s, with its value and its rate%s%s.\n",
		       duration_format(series->step).text,
		       profile->measure->per_second ? " in " : "",
		       profile->measure->per_second ?: "");
	for (size_t i = 0; i < series->points.count; i++)
		print_point(&chart, i);
	print_legend(series);
}

static struct json_object *point_json(const struct profile *profile, const struct series *series,
				      size_t index)
{
	const struct series_point *point = &series->points.items[index];
	struct json_object *object = json_object_new_object(), *by = json_object_new_object();

	json_set_text(object, "time", time_of(profile, point->start, false).text);
	json_set_amount(object, "value", point->value);
	json_set_u64(object, "recorded_ns", point->recorded_ns);
	json_set(object, "by", by);
	for (size_t group = 0; group < series->groups.count; group++) {
		amount_t value = series_value(series, index, group);
		AUTO_FREE char *name = value ? text_valid_utf8(series->groups.items[group]) : NULL;

		if (name)
			json_set_amount(by, name, value);
	}
	return object;
}

void history_print_json(const struct profile *profile, const struct series *series)
{
	AUTO(json_object_put) struct json_object *reply = json_object_new_object();
	struct json_object *points = json_object_new_array();

	overview_add_json(&profile->summary, profile, reply);
	json_set_u64(reply, "step_ns", series->step);
	json_set(reply, "points", points);
	for (size_t i = 0; i < series->points.count; i++)
		json_object_array_add(points, point_json(profile, series, i));
	terminal_print_json(reply);
}
