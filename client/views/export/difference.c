#include "client/views/export/difference.h"

#include "client/terminal/table.h"
#include "client/views/export/stack_tree.h"
#include "common/base/text.h"

#include <math.h>

/* Percentage points. A change that would print as 0.00 gets no row in the table. */
#define CHANGE_SHOWN_MIN 0.005

struct change {
	const struct stack_label *label;
	uint64_t self[STACK_SIDES], total[STACK_SIDES];
	double self_change, total_change; /* percentage points */
	uint32_t active;		  /* during the walk: how often it is on the path */
};

struct difference {
	const struct weighted_profile *sides;
	struct change *changes;
	size_t count;
};

static double percent(const struct difference *difference, const uint64_t *counts,
		      enum stack_side side)
{
	return 100 * (double)counts[side] / (double)difference->sides[side].profile->samples;
}

/* A function that calls itself counts once in its total. */
static void add_up(const struct stack_tree *tree, struct change *changes)
{
	const struct stack_node *node = tree->nodes.items, *previous = node;

	while ((node = stack_tree_next(tree, node, true))) {
		struct change *change = &changes[node->label];

		for (; previous->depth >= node->depth;
		     previous = &tree->nodes.items[previous->parent])
			changes[previous->label].active--;
		for (int side = 0; side < STACK_SIDES; side++) {
			change->self[side] += node->self[side];
			change->total[side] += change->active ? 0 : node->total[side];
		}
		change->active++;
		previous = node;
	}
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	double order = fabs(b->self_change) - fabs(a->self_change);

	if (fabs(order) < 1e-9)
		order = fabs(b->total_change) - fabs(a->total_change);
	return fabs(order) < 1e-9 ? strcmp(a->label->name, b->label->name) : order < 0 ? -1 : 1;
}

static void find_changes(struct difference *difference, const struct stack_tree *tree)
{
	add_up(tree, difference->changes);
	for (size_t i = 0; i < tree->labels.count; i++) {
		struct change change = difference->changes[i];

		change.label = &tree->labels.items[i];
		change.self_change = percent(difference, change.self, AFTER) -
				     percent(difference, change.self, BEFORE);
		change.total_change = percent(difference, change.total, AFTER) -
				      percent(difference, change.total, BEFORE);
		if (*change.label->module)
			difference->changes[difference->count++] = change;
	}
	qsort(difference->changes, difference->count, sizeof(struct change), compare_changes);
}

static void add_cells(struct table *table, const struct difference *difference,
		      const uint64_t *counts, double change)
{
	table_add(table, "%+.2f", change);
	table_colour(table, fabs(change) < CHANGE_SHOWN_MIN ? COLOUR_DIM
			    : change > 0		    ? COLOUR_RED
							    : COLOUR_BLUE);
	table_add(table, "%.2f%%", percent(difference, counts, BEFORE));
	table_add(table, "%.2f%%", percent(difference, counts, AFTER));
}

static void print_table(const struct difference *difference)
{
	static const struct table_column columns[] = {
		{"SELF", true},	  {"BEFORE", true}, {"AFTER", true},   {"TOTAL", true},
		{"BEFORE", true}, {"AFTER", true},  {"MODULE", false}, {"SYMBOL", false},
	};
	AUTO(table_destroy) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	bool any = false;

	terminal_page_result();
	for (int side = 0; side < STACK_SIDES; side++) {
		const struct weighted_profile *weighted = &difference->sides[side];
		AUTO_FREE char *description = weighted_profile_describe(weighted);
		AUTO_FREE char *line =
			xasprintf("%s: %s", recording_title(weighted->recording), description);
		AUTO_FREE char *printable = text_printable(line);

		printf("%s %s\n", side == BEFORE ? "Before" : "After ", printable);
	}
	for (size_t i = 0; i < difference->count; i++) {
		const struct change *change = &difference->changes[i];

		if (MAX(fabs(change->self_change), fabs(change->total_change)) < CHANGE_SHOWN_MIN)
			continue;
		add_cells(table, difference, change->self, change->self_change);
		add_cells(table, difference, change->total, change->total_change);
		table_add(table, "%s", change->label->module);
		table_add(table, "%s", change->label->name);
		any = true;
	}
	puts(any ? "" : "\nNo function's share has changed.");
	if (any)
		table_print(table, stdout);
}

static struct json_object *side_json(const struct weighted_profile *weighted)
{
	const struct recording_summary *summary = recording_summary(weighted->recording);
	struct json_object *side = json_object_new_object();

	json_set_u64(side, "total", weighted->profile->samples);
	json_set_u64(side, "lost", summary->lost);
	json_set_u64(side, "truncated", summary->truncated);
	if (weighted->flow)
		json_set_u64(side, "errors", flow_summary(weighted->flow)->errors);
	return side;
}

static struct json_object *change_json(const struct change *change)
{
	struct json_object *row = json_object_new_object();

	json_set_text(row, "name", change->label->name);
	json_set_text(row, "module", change->label->module);
	json_set_u64(row, "self_before", change->self[BEFORE]);
	json_set_u64(row, "self_after", change->self[AFTER]);
	json_set(row, "self_change", json_object_new_double(change->self_change));
	json_set_u64(row, "total_before", change->total[BEFORE]);
	json_set_u64(row, "total_after", change->total[AFTER]);
	json_set(row, "total_change", json_object_new_double(change->total_change));
	return row;
}

static void print_json(const struct difference *difference)
{
	AUTO(json_object_put) struct json_object *reply = json_object_new_object();
	struct json_object *rows = json_object_new_array();

	for (size_t i = 0; i < difference->count; i++)
		json_object_array_add(rows, change_json(&difference->changes[i]));
	json_set_text(reply, "unit", difference->sides->unit);
	json_set(reply, "before", side_json(&difference->sides[BEFORE]));
	json_set(reply, "after", side_json(&difference->sides[AFTER]));
	json_set(reply, "rows", rows);
	terminal_print_json(reply);
}

void difference_print(const struct weighted_profile *sides, bool json)
{
	AUTO(stack_tree_free)
	struct stack_tree *tree = stack_tree_new(sides, STACK_SIDES, TREE_SHARED_MODULES);
	AUTO_FREE struct change *changes = xcalloc(tree->labels.count, sizeof(*changes));
	struct difference difference = {sides, changes, 0};

	find_changes(&difference, tree);
	if (json)
		print_json(&difference);
	else
		print_table(&difference);
}
