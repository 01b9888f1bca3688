#include "client/views/top/top_table.h"

#include "client/profile/callers.h"
#include "common/base/text.h"

static bool has_name(const struct row *row, const struct row_name *name)
{
	return text_equal(row->shown, name->name) && text_equal(row->module, name->module);
}

static int compare_rows(const void *left, const void *right, void *by_total)
{
	const struct top_row *a = left, *b = right;
	int totals = weight_compare(&a->weight.total, &b->weight.total);
	int selves = weight_compare(&a->weight.self, &b->weight.self);

	return (*(bool *)by_total ? totals ?: selves : selves ?: totals)
		       ?: row_compare_names(a->row, b->row);
}

static bool passes(const struct row *row, const char *filter)
{
	return !filter || strcasestr(row->shown, filter) || strcasestr(row->module ?: "", filter) ||
	       strcasestr(row->detail ?: "", filter);
}

/* Takes the sums. `model` gives the section and the whole. */
static void add_rows(struct top_table *table, struct row_weight *sums, struct top_row model,
		     const char *filter, struct top_order order)
{
	size_t first = table->rows.count;

	for (size_t i = 0; i < table->tree->rows.all.count; i++) {
		model.row = &table->tree->rows.all.items[i];
		model.weight = sums[i];
		if (sums[i].total.value && passes(model.row, filter))
			VECTOR_PUSH(&table->rows, model);
	}
	free(sums);
	if (table->rows.count > first)
		qsort_r(table->rows.items + first, table->rows.count - first, sizeof(model),
			compare_rows, &order.by_total);
	table->rows.count = first + MIN(table->rows.count - first, order.limit);
}

static void add_callers(struct top_table *table, const struct top_level *level, amount_t all,
			size_t limit)
{
	const struct call_tree *tree = table->tree;
	AUTO_FREE bool *rows = xcalloc(tree->rows.all.count, sizeof(*rows));
	const struct callers_target target = {tree, rows};
	const struct top_order order = {.by_total = true, .limit = limit};

	for (size_t i = 0; i < tree->rows.all.count; i++)
		rows[i] = has_name(&tree->rows.all.items[i], &level->function);

	amount_t whole = callers_whole(&target).total.value;

	add_rows(table, call_tree_sum(tree, 0, callers_own_row, &target),
		 (struct top_row){.whole = all}, NULL, order);
	add_rows(table, call_tree_sum(tree, 0, callers_caller_row, &target),
		 (struct top_row){.section = SECTION_CALLERS, .whole = whole}, level->filter,
		 order);
	add_rows(table, call_tree_sum(tree, 0, callers_callee_row, &target),
		 (struct top_row){.section = SECTION_CALLEES, .whole = whole}, level->filter,
		 order);
}

void top_table_fill(struct top_table *table, const struct profile *profile,
		    const struct top_level *level, struct top_order order)
{
	struct tree_shape shape = {.inlined = true, .matching = MATCH_CODE};
	const struct scale scale = {
		profile, profile->measure,
		profile_count_measure(profile, measures_find(&profile->measures, "instructions"))};

	shape.label = top_level_label(level, &shape.key);
	shape.labels_alone = shape.label != NULL;
	table->tree = call_tree_new(&shape, &scale, 1);
	table->has_totals = !shape.label;
	if (level->function.name)
		add_callers(table, level, profile->measure->value, order.limit);
	else
		add_rows(table, call_tree_sum(table->tree, 0, call_tree_own_row, table->tree),
			 (struct top_row){.whole = profile->measure->value}, level->filter, order);
	VECTOR_EACH(row, &table->rows)
		if (has_name(row->row, &level->selected)) {
			table->cursor = (size_t)(row - table->rows.items);
			break;
		}
}

void top_table_clear(struct top_table *table)
{
	if (table->tree)
		call_tree_free(table->tree);
	VECTOR_CLEAR(&table->rows);
	*table = (struct top_table){0};
}
