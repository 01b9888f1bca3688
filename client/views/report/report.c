#include "client/views/report/report.h"

#include "client/profile/callers.h"
#include "client/views/function_name.h"

void report_choose_needs(const struct report_options *options, struct profile_needs *needs)
{
	if (options->key == BY_LINE)
		needs->detail = FRAMES_ADDRESSES;
	else if (options->tree || options->callers)
		needs->detail = options->key == BY_SYMBOL ? FRAMES_INLINED : FRAMES_FUNCTIONS;
	else
		needs->detail = options->label ? FRAMES_NONE : FRAMES_FUNCTIONS;
	needs->instructions = options->key == BY_LINE;
}

static int compare_rows(const void *left, const void *right)
{
	const struct sheet_row *a = left, *b = right;
	const struct row_weight *x = a->weights, *y = b->weights;

	if (x->self.value == y->self.value && x->total.value != y->total.value)
		return weight_compare(&x->total, &y->total);
	return weight_compare(&x->self, &y->self)
		       ?: weight_compare(&x->total, &y->total) ?: row_compare_names(a->row, b->row);
}

static int compare_totals(const void *left, const void *right)
{
	const struct sheet_row *a = left, *b = right;

	return weight_compare(&a->weights->total, &b->weights->total)
		       ?: row_compare_names(a->row, b->row);
}

static bool has_weight(const struct sheet_row *row)
{
	for (size_t i = 0; i < TREE_COLUMNS_MAX; i++)
		if (row->weights[i].total.value || row->weights[i].total.count)
			return true;
	return false;
}

/* A row for each that `row_of` gives any node to; see call_tree_sum. */
static void print_sums(struct report_sheet *sheet, const struct call_tree *tree,
		       uint32_t (*row_of)(const void *, const struct tree_node *),
		       const void *context, int (*compare)(const void *, const void *))
{
	AUTO_FREE struct sheet_row *rows = xcalloc(tree->rows.all.count, sizeof(*rows));
	size_t count = 0;

	for (size_t column = 0; column < tree->column_count; column++) {
		AUTO_FREE struct row_weight *sums = call_tree_sum(tree, column, row_of, context);

		for (size_t i = 0; i < tree->rows.all.count; i++)
			rows[i].weights[column] = sums[i];
	}
	for (size_t i = 0; i < tree->rows.all.count; i++) {
		rows[i].row = &tree->rows.all.items[i];
		if (has_weight(&rows[i]))
			rows[count++] = rows[i];
	}
	qsort(rows, count, sizeof(*rows), compare);
	for (size_t i = 0; i < count; i++)
		report_sheet_add(sheet, &rows[i]);
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct call_tree *tree = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	/* A caller is before its callees, and at least as heavy. */
	return weight_compare(&tree->columns->total[a], &tree->columns->total[b])
		       ?: (a > b) - (a < b);
}

/* By node: whether it is beyond the `limit` heaviest. The caller frees it. */
static bool *find_surplus(const struct call_tree *tree, size_t limit)
{
	size_t count = tree->nodes.count;
	bool *surplus = xcalloc(count, sizeof(*surplus));

	if (limit >= count - 1)
		return surplus;

	AUTO_FREE uint32_t *order = xcalloc(count, sizeof(*order));

	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_nodes, (void *)tree);
	for (size_t i = 1 + limit; i < count; i++)
		surplus[order[i]] = true;
	return surplus;
}

static void print_tree(struct report_sheet *sheet, struct call_tree *tree, size_t limit)
{
	AUTO_FREE bool *surplus = find_surplus(tree, limit);
	bool shown = true;

	call_tree_sort_by_weight(tree);
	for (const struct tree_node *node = tree->nodes.items;
	     (node = call_tree_next(tree, node, shown));) {
		struct sheet_row row = {.row = call_tree_row(tree, node), .depth = node->depth - 1};
		uint32_t index = call_tree_index(tree, node);

		for (size_t i = 0; i < tree->column_count; i++)
			row.weights[i] = (struct row_weight){tree->columns[i].self[index],
							     tree->columns[i].total[index]};
		if (surplus[index])
			report_sheet_skip(sheet);
		shown = !surplus[index] && report_sheet_add(sheet, &row);
	}
}

static struct error *print_callers(const struct call_tree *tree, const struct profile *profile,
				   const struct report_options *options)
{
	size_t count = tree->rows.all.count, named = 0;
	AUTO_FREE char *name = function_name_parse(options->callers);
	AUTO_FREE const char **known = xcalloc(count, sizeof(*known));
	AUTO_FREE bool *rows = xcalloc(count, sizeof(*rows));
	const struct callers_target target = {tree, rows};
	bool found = false;

	for (size_t i = 0; i < count; i++)
		if (row_is_code(&tree->rows.all.items[i])) {
			known[named++] = tree->rows.all.items[i].name;
			found |= rows[i] =
				function_name_matches(tree->rows.all.items[i].name, name);
		}
	if (!found)
		return function_name_suggest(error_new(ERROR_FAILED,
						       "No stack has a function named '%s'.",
						       options->callers),
					     name, known, named);

	amount_t whole = callers_whole(&target).total.value;
	struct report_sheet *sheet = report_sheet_begin(profile, options);

	print_sums(sheet, tree, callers_own_row, &target, compare_rows);
	report_sheet_begin_list(sheet, "callers", "Called by", whole);
	print_sums(sheet, tree, callers_caller_row, &target, compare_totals);
	report_sheet_begin_list(sheet, "callees", "Calls", whole);
	print_sums(sheet, tree, callers_callee_row, &target, compare_totals);
	report_sheet_end(sheet);
	return NULL;
}

struct error *report_print(const struct profile *profile, const struct report_options *options)
{
	const struct measures *measures = &profile->measures;
	const struct scale scales[] = {
		{profile, profile->measure,
		 profile_count_measure(profile, measures_find(measures, "instructions"))},
		{profile, measures_find(measures, "time"), measures_find(measures, "calls")},
	};

	if (profile->traced && options->key == BY_LINE && (options->tree || options->callers))
		return error_hint(
			error_new(ERROR_USAGE, "A tree of traced calls can't be split by line."),
			"Leave out --tree, or --by.");

	AUTO(call_tree_free)
	struct call_tree *tree =
		call_tree_new(&(struct tree_shape){options->label, options->key, .inlined = true,
						   .matching = MATCH_CODE},
			      scales, profile->traced ? 2 : 1);

	if (options->callers)
		return print_callers(tree, profile, options);

	struct report_sheet *sheet = report_sheet_begin(profile, options);

	if (options->tree)
		print_tree(sheet, tree, options->limit);
	else
		print_sums(sheet, tree, call_tree_own_row, tree, compare_rows);
	report_sheet_end(sheet);
	return NULL;
}
