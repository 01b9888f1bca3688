/* Rows are counted as the samples pass, so this needs no memory for stacks. */
#include "client/recording/file.h"
#include "client/views/report_sheet.h"

static void count_stack(struct report_rows *rows, const struct stack *stack, uint64_t serial)
{
	report_rows_of(rows, stack->frames[0].location).items[0]->self++;
	for (size_t i = 0; i < stack->depth; i++) {
		struct row_list list = report_rows_of(rows, stack->frames[i].location);

		/* A row counts once for a sample, however often recursion repeats it. */
		for (size_t k = 0; k < list.count; k++) {
			list.items[k]->total += list.items[k]->last_counted != serial;
			list.items[k]->last_counted = serial;
		}
	}
}

static void count_task(struct report_rows *rows, enum report_key key,
		       const struct recorded_sample *sample)
{
	const struct record_origin *origin = &sample->data.origin;
	const struct thread *leader =
		key == BY_PID ? task_table_find_thread(sample->file->tasks, origin->pid) : NULL;
	struct report_row *row =
		report_rows_of_task(rows, key,
				    key == BY_PID   ? origin->pid
				    : key == BY_TID ? origin->tid
						    : origin->cpu,
				    leader && *leader->name ? leader->name : sample->comm);

	row->self++;
	row->total++;
}

static int compare_rows(const void *left, const void *right)
{
	const struct report_row *a = *(struct report_row *const *)left;
	const struct report_row *b = *(struct report_row *const *)right;

	if (a->self != b->self)
		return a->self > b->self ? -1 : 1;
	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	return report_row_compare_names(a, b);
}

struct error *report_print_flat(struct recording *recording, const struct report_options *options)
{
	AUTO_CLEAR(report_rows_clear)
	struct report_rows rows = {
		.symbols = recording_symbols(recording),
		.key = options->key,
	};

	for (uint64_t serial = 1;; serial++) {
		const struct recorded_sample *sample;

		TRY(recording_next(recording, &sample));
		if (!sample)
			break;
		if (report_key_is_task(options->key))
			count_task(&rows, options->key, sample);
		else
			count_stack(&rows, recording_stack(recording), serial);
	}
	VECTOR_SORT(&rows.all, compare_rows);

	struct report_sheet *sheet = report_sheet_begin(recording, options, false);

	VECTOR_EACH(row, &rows.all)
		report_sheet_add(sheet, *row, (*row)->self, (*row)->total, 0);
	report_sheet_end(sheet);
	return NULL;
}
