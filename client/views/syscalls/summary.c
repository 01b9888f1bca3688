#include "client/views/syscalls/summary.h"

#include "client/terminal/table.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <inttypes.h>
#include <math.h>

#define TIME_COUNT 5

struct syscall_row {
	char *name;
	uint64_t entries, exits, errors;
	uint64_t timed, total, min, max; /* of the calls whose start and end were both seen */
	double mean, squares;		 /* Welford's running variance */
};

struct syscall_times {
	uint64_t ns[TIME_COUNT];
};

void syscall_summary_clear(struct syscall_summary *summary)
{
	VECTOR_EACH(row, &summary->rows) {
		free((*row)->name);
		free(*row);
	}
	VECTOR_CLEAR(&summary->rows);
	flat_map_clear(&summary->by_kind);
}

/* A 32-bit program's call shares the row of its name. */
static struct syscall_row *row_of(struct syscall_summary *summary, const struct syscall_kind *kind)
{
	struct syscall_row *row = flat_map_get_pointer(&summary->by_kind, (uintptr_t)kind);

	if (row)
		return row;
	VECTOR_EACH(each, &summary->rows)
		if (text_equal((*each)->name, kind->name))
			row = *each;
	if (!row) {
		row = NEW(struct syscall_row);
		row->name = xstrdup(kind->name);
		VECTOR_PUSH(&summary->rows, row);
	}
	flat_map_put_pointer(&summary->by_kind, (uintptr_t)kind, row);
	return row;
}

static void add_duration(struct syscall_row *row, uint64_t duration)
{
	double distance = (double)duration - row->mean;

	row->min = row->timed++ ? MIN(row->min, duration) : duration;
	row->max = MAX(row->max, duration);
	row->total += duration;
	row->mean += distance / (double)row->timed;
	row->squares += distance * ((double)duration - row->mean);
}

void syscall_summary_add(void *context, const struct call *call)
{
	struct syscall_summary *summary = context;
	struct syscall_row *row = row_of(summary, call->kind);

	summary->has_entries |= call->entered;
	row->entries += call->entered;
	row->exits += call->returned;
	row->errors += call->failed;
	if (call->entered && call->returned)
		add_duration(row, call->duration);
}

/* A new thread returns from a call that it never made, and exit_group never returns. */
static uint64_t count_calls(const struct syscall_summary *summary, const struct syscall_row *row)
{
	return summary->has_entries ? MAX(row->entries, row->errors) : row->exits;
}

static uint64_t deviation(const struct syscall_row *row)
{
	return row->timed > 1 ? (uint64_t)llround(sqrt(row->squares / (double)(row->timed - 1)))
			      : 0;
}

static struct syscall_times times_of(const struct syscall_row *row)
{
	return (struct syscall_times){
		{row->total, row->min, row->total / MAX(row->timed, 1), row->max, deviation(row)}};
}

static int compare_rows(const void *left, const void *right)
{
	const struct syscall_row *a = *(struct syscall_row *const *)left,
				 *b = *(struct syscall_row *const *)right;

	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	if (a->entries != b->entries)
		return a->entries > b->entries ? -1 : 1;
	return strcmp(a->name, b->name);
}

struct json_object *syscall_summary_json(struct syscall_summary *summary)
{
	static const char *const keys[TIME_COUNT] = {"total_ns", "min_ns", "avg_ns", "max_ns",
						     "stddev_ns"};
	struct json_object *rows = json_object_new_array();

	VECTOR_SORT(&summary->rows, compare_rows);
	VECTOR_EACH(each, &summary->rows) {
		const struct syscall_row *row = *each;

		if (!count_calls(summary, row))
			continue;

		struct json_object *object = json_object_new_object();

		json_set_text(object, "name", row->name);
		json_set_u64(object, "calls", count_calls(summary, row));
		json_set_u64(object, "errors", row->errors);
		for (size_t i = 0; i < TIME_COUNT; i++)
			json_set(object, keys[i],
				 row->timed ? json_object_new_uint64(times_of(row).ns[i]) : NULL);
		json_object_array_add(rows, object);
	}
	return rows;
}

void syscall_summary_print(struct syscall_summary *summary)
{
	static const struct table_column columns[] = {
		{"SYSCALL", false}, {"CALLS", true}, {"ERRORS", true}, {"TOTAL", true},
		{"MIN", true},	    {"MEAN", true},  {"MAX", true},    {"STDDEV", true},
	};
	AUTO(table_destroy) struct table *table = table_new(columns, ARRAY_SIZE(columns));

	VECTOR_SORT(&summary->rows, compare_rows);
	VECTOR_EACH(each, &summary->rows) {
		const struct syscall_row *row = *each;

		if (!count_calls(summary, row))
			continue;
		table_add(table, "%s", row->name);
		table_add(table, "%" PRIu64, count_calls(summary, row));
		table_add(table, "%" PRIu64, row->errors);
		if (row->errors)
			table_colour(table, COLOUR_RED);
		for (size_t i = 0; i < TIME_COUNT; i++)
			table_add(table, "%s",
				  row->timed ? duration_format(times_of(row).ns[i]).text : "-");
	}
	table_print(table, stdout);
}
