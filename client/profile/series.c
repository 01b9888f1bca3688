#include "client/profile/series.h"

#define MINUTE (60 * NS_PER_S)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Each divides the next, so that a profile of shorter steps can give a series of longer ones. */
static const uint64_t round_steps[] = {
	10 * NS_PER_MS, 50 * NS_PER_MS, 100 * NS_PER_MS, 500 * NS_PER_MS,
	NS_PER_S,	5 * NS_PER_S,	10 * NS_PER_S,	 30 * NS_PER_S,
	MINUTE,		5 * MINUTE,	10 * MINUTE,	 30 * MINUTE,
	HOUR,		3 * HOUR,	6 * HOUR,	 DAY,
	7 * DAY,	28 * DAY,
};

uint64_t series_choose_step(uint64_t length, size_t points)
{
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(round_steps) && length / round_steps[i] >= points)
		i++;
	return round_steps[i];
}

void series_clear(struct series *series)
{
	VECTOR_CLEAR(&series->points);
	VECTOR_CLEAR(&series->values);
	strings_clear(&series->groups);
	flat_map_clear(&series->shares);
}

amount_t series_value(const struct series *series, size_t point, size_t group)
{
	uint64_t number = flat_map_get(&series->shares, (uint64_t)point << 32 | group);

	return number ? series->values.items[number - 1] : 0;
}

/* From the first recorded time or sample to the last; `from` is after `to` when there is none. */
static struct interval span_of(const struct profile *profile)
{
	const struct intervals *recorded = &profile->summary.recorded;
	struct interval span = {UINT64_MAX, 0};

	/* A step that only the last instant falls in would be empty. */
	if (recorded->count)
		span = (struct interval){recorded->items->from,
					 MAX(VECTOR_LAST(recorded)->to - 1, recorded->items->from)};
	VECTOR_EACH(cell, &profile->cells) {
		uint64_t start = profile->buckets.items[cell->key.bucket];

		span = (struct interval){MIN(span.from, start), MAX(span.to, start)};
	}
	return span;
}

static struct error *add_points(const struct profile *profile, size_t points_max,
				struct series *series)
{
	struct interval span = span_of(profile);
	uint64_t step = profile->step;

	if (span.from > span.to)
		return NULL;
	if (points_max)
		series->step = step =
			MAX(step, series_choose_step(span.to - span.from, points_max));

	uint64_t first = span.from / step, count = span.to / step - first + 1;

	if (count > SERIES_POINTS_MAX)
		return error_hint(error_new(ERROR_USAGE, "Steps of %s give more than %d points.",
					    duration_format(step).text, SERIES_POINTS_MAX),
				  "Choose a longer --step, or a shorter time range.");
	for (uint64_t start = first * step; series->points.count < count; start += step) {
		struct overlap recorded = intervals_overlap(&profile->summary.recorded, start,
							    start + MIN(step, UINT64_MAX - start));

		VECTOR_PUSH(&series->points, (struct series_point){start, recorded.length, 0});
	}
	return NULL;
}

static uint32_t row_of_cell(const struct profile *profile, const struct profile_cell *cell,
			    const char *label, struct rows *rows)
{
	if (label)
		return rows_of_label(rows,
				     label_sets_text(&profile->labels, cell->key.labels,
						     label_sets_column(&profile->labels, label)),
				     NULL);

	struct row_list list =
		rows_of_frame(rows, profile, profile->stacks.items[cell->key.stack].frame);

	return list.items[list.count - 1];
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const amount_t *totals = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (totals[a] < totals[b]) - (totals[a] > totals[b]) ?: (a > b) - (a < b);
}

/* Names the groups, and gives each cell's, for the caller to free. */
static uint32_t *find_groups(const struct profile *profile, const struct series_shape *shape,
			     struct strings *groups)
{
	AUTO_CLEAR(rows_clear) struct rows rows = {.key = shape->key, .matching = MATCH_NAME};
	size_t cells = profile->cells.count;
	uint32_t *of_cell = xcalloc(cells + 1, sizeof(*of_cell));

	rows_begin(&rows, profile, NULL);
	for (size_t i = 0; i < cells; i++)
		of_cell[i] = row_of_cell(profile, &profile->cells.items[i], shape->label, &rows);

	AUTO_FREE amount_t *totals = xcalloc(rows.all.count, sizeof(*totals));
	AUTO_FREE uint32_t *order = xcalloc(rows.all.count, sizeof(*order));
	AUTO_FREE uint32_t *group_of = xcalloc(rows.all.count, sizeof(*group_of));

	VECTOR_EACH(cell, &profile->cells)
		totals[of_cell[cell - profile->cells.items]] +=
			measure_value(profile->measure, cell->key.meter, &cell->reading);
	for (uint32_t row = 0; row < rows.all.count; row++)
		order[row] = row;
	qsort_r(order, rows.all.count, sizeof(*order), compare_rows, totals);
	for (size_t i = 0; i < rows.all.count && totals[order[i]]; i++) {
		const char *name = rows.all.items[order[i]].name ?: "[unknown]";

		if (i <= shape->groups_max)
			strings_add(groups, i < shape->groups_max ? name : "[other]");
		group_of[order[i]] = (uint32_t)MIN(i, shape->groups_max);
	}
	for (size_t i = 0; i < cells; i++)
		of_cell[i] = group_of[of_cell[i]];
	return of_cell;
}

static void add_share(struct series *series, size_t point, uint32_t group, amount_t value)
{
	uint64_t key = (uint64_t)point << 32 | group;

	if (!flat_map_get(&series->shares, key)) {
		VECTOR_PUSH(&series->values, 0);
		flat_map_put(&series->shares, key, series->values.count);
	}
	series->values.items[flat_map_get(&series->shares, key) - 1] += value;
}

struct error *series_build(const struct profile *profile, const struct series_shape *shape,
			   struct series *ret)
{
	ret->step = profile->step;
	TRY(add_points(profile, shape->points_max, ret));

	AUTO_FREE uint32_t *groups =
		shape->split ? find_groups(profile, shape, &ret->groups) : NULL;

	for (size_t i = 0; i < profile->cells.count && ret->points.count; i++) {
		const struct profile_cell *cell = &profile->cells.items[i];
		amount_t value = measure_value(profile->measure, cell->key.meter, &cell->reading);
		size_t point =
			(profile->buckets.items[cell->key.bucket] - ret->points.items->start) /
			ret->step;

		ret->points.items[point].value += value;
		if (groups && value)
			add_share(ret, point, groups[i], value);
	}
	return NULL;
}
