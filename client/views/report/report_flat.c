/* Rows are counted as the samples pass, so this needs no memory for stacks. */
#include "client/recording/file.h"
#include "client/views/report/report_sheet.h"

/*
 * The rows of the last sample's frames, root first. A row's total grows when its outermost frame
 * goes, so recursion counts once, and a caller that stays costs nothing.
 */
struct row_stack {
	struct row_list *items;
	size_t count, capacity;
};

static void row_stack_clear(struct row_stack *stack)
{
	VECTOR_CLEAR(stack);
}

static void leave_frames(struct row_stack *present, size_t kept, uint64_t number)
{
	for (; present->count > kept; present->count--) {
		struct row_list list = *VECTOR_LAST(present);

		for (size_t i = 0; i < list.count; i++)
			if (!--list.items[i]->active)
				list.items[i]->total += number - list.items[i]->entered;
	}
}

static void count_stack(struct report_rows *rows, struct row_stack *present,
			const struct stack *stack, uint64_t number)
{
	leave_frames(present, stack->shared, number);
	for (size_t depth = stack->depth - stack->shared; depth-- > 0;) {
		struct row_list list = report_rows_of(rows, &stack->frames[depth]);

		for (size_t i = 0; i < list.count; i++)
			if (!list.items[i]->active++)
				list.items[i]->entered = number;
		VECTOR_PUSH(present, list);
	}
	report_rows_of(rows, stack->frames).items[0]->self++;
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
	AUTO_CLEAR(row_stack_clear) struct row_stack present = {0};
	uint64_t number = 0;

	for (;; number++) {
		const struct recorded_sample *sample;

		TRY(recording_next(recording, &sample));
		if (!sample)
			break;
		if (report_key_is_task(options->key))
			count_task(&rows, options->key, sample);
		else
			count_stack(&rows, &present, recording_stack(recording), number);
	}
	leave_frames(&present, 0, number);
	VECTOR_SORT(&rows.all, compare_rows);

	struct report_sheet *sheet = report_sheet_begin(recording, options, false);

	VECTOR_EACH(row, &rows.all)
		report_sheet_add(sheet, *row, (*row)->self, (*row)->total, 0);
	report_sheet_end(sheet);
	return NULL;
}
