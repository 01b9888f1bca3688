#include "client/profile/call_tree.h"

/* Where a profile's stack is in the tree, below one node of a label. */
struct placement {
	uint32_t below; /* that node plus 1; 0 until it is placed */
	uint32_t node;
};

/* The state of adding one profile. */
struct tree_builder {
	struct call_tree *tree;
	struct flat_map *children; /* by parent and row */
	const struct profile *profile;
	struct placement *placements; /* by stack */
	uint32_t *run_of;	      /* by frame: 1 + where its run begins, or 0 */
	VECTOR(uint32_t) runs;	      /* for each frame a count, then its rows, outermost first */
	VECTOR(uint32_t) path;
};

/* Until the tree is linked, `first_child` is the child that was visited last. */
static uint32_t child_of(struct tree_builder *builder, uint32_t parent, uint32_t row, bool inlined)
{
	struct call_tree *tree = builder->tree;
	uint32_t child = tree->nodes.items[parent].first_child;

	if (tree->rows.key == BY_MODULE && tree->nodes.items[parent].row == row)
		return parent;
	if (child && tree->nodes.items[child].row != row) {
		/* Most nodes have one child, which needs no place in the map. */
		flat_map_put(builder->children,
			     (uint64_t)parent << 32 | tree->nodes.items[child].row, child);
		child = (uint32_t)flat_map_get(builder->children, (uint64_t)parent << 32 | row);
	}
	if (!child) {
		struct tree_node node = {.row = row,
					 .parent = parent,
					 .depth = tree->nodes.items[parent].depth + 1,
					 .inlined = true};

		child = (uint32_t)tree->nodes.count;
		VECTOR_PUSH(&tree->nodes, node);
	}
	tree->nodes.items[parent].first_child = child;
	tree->nodes.items[child].inlined &= inlined;
	return child;
}

static uint32_t add_frame(struct tree_builder *builder, uint32_t node, uint32_t stack)
{
	uint32_t frame = builder->profile->stacks.items[stack].frame;

	if (stack == STACK_TRUNCATED)
		return child_of(builder, node, rows_truncated(&builder->tree->rows), false);
	if (!builder->run_of[frame]) {
		struct row_list list = rows_of_frame(&builder->tree->rows, builder->profile, frame);

		VECTOR_PUSH(&builder->runs, (uint32_t)list.count);
		builder->run_of[frame] = (uint32_t)builder->runs.count;
		for (size_t i = 0; i < list.count; i++)
			VECTOR_PUSH(&builder->runs, list.items[i]);
	}

	const uint32_t *run = &builder->runs.items[builder->run_of[frame] - 1];

	for (uint32_t i = 1; i <= run[0]; i++)
		node = child_of(builder, node, run[i], i > 1);
	return node;
}

/* Goes up only as far as a caller that is placed already. */
static uint32_t place_stack(struct tree_builder *builder, uint32_t top, uint32_t stack)
{
	struct placement *placements = builder->placements;

	for (; stack != STACK_EMPTY && placements[stack].below != top + 1;
	     stack = builder->profile->stacks.items[stack].caller)
		VECTOR_PUSH(&builder->path, stack);

	uint32_t node = stack == STACK_EMPTY ? top : placements[stack].node;

	while (builder->path.count) {
		stack = builder->path.items[--builder->path.count];
		node = add_frame(builder, node, stack);
		placements[stack] = (struct placement){top + 1, node};
	}
	return node;
}

/* For each cell, the node of its label's value; or 0. */
static void place_labels(struct tree_builder *builder, const char *label, uint32_t *nodes)
{
	const struct label_sets *sets = &builder->profile->labels;
	int column = label ? label_sets_column(sets, label) : -1;

	if (column < 0)
		return;

	int detail = label_sets_column(sets, sets->columns.items[column].key.detail);
	AUTO_FREE uint32_t *of_set = xcalloc(sets->count + 1, sizeof(*of_set));

	for (size_t i = 0; i < builder->profile->cells.count; i++) {
		uint32_t set = builder->profile->cells.items[i].key.labels;

		if (!of_set[set])
			of_set[set] = child_of(
				builder, 0,
				rows_of_label(
					&builder->tree->rows, label_sets_text(sets, set, column),
					detail < 0 ? NULL : label_sets_text(sets, set, detail)),
				false);
		nodes[i] = of_set[set];
	}
}

/* The cells, with those of one label together, so that a stack is placed once for each. */
static uint32_t *group_cells(const uint32_t *nodes, size_t count, size_t node_count)
{
	AUTO_FREE size_t *next = xcalloc(node_count + 1, sizeof(*next));
	uint32_t *order = xcalloc(count + 1, sizeof(*order));

	for (size_t i = 0; i < count; i++)
		next[nodes[i] + 1]++;
	for (size_t node = 1; node < node_count; node++)
		next[node] += next[node - 1];
	for (size_t i = 0; i < count; i++)
		order[next[nodes[i]]++] = (uint32_t)i;
	return order;
}

/* Gives each cell's node, for the caller to free. */
static uint32_t *add_profile(struct call_tree *tree, struct flat_map *children,
			     const struct profile *profile, const struct tree_shape *shape)
{
	AUTO_FREE struct placement *placements =
		xcalloc(profile->stacks.count, sizeof(*placements));
	AUTO_FREE uint32_t *run_of = xcalloc(profile->frames.count + 1, sizeof(*run_of));
	struct tree_builder builder = {tree, children, profile, placements, run_of, {0}, {0}};
	size_t count = profile->cells.count;
	uint32_t *nodes = xcalloc(count + 1, sizeof(*nodes));

	place_labels(&builder, shape->label, nodes);
	if (shape->label && shape->labels_alone)
		return nodes;

	AUTO_FREE uint32_t *order = group_cells(nodes, count, tree->nodes.count);

	for (size_t i = 0; i < count; i++)
		nodes[order[i]] = place_stack(&builder, nodes[order[i]],
					      profile->cells.items[order[i]].key.stack);
	VECTOR_CLEAR(&builder.runs);
	VECTOR_CLEAR(&builder.path);
	return nodes;
}

static void link_nodes(struct call_tree *tree)
{
	VECTOR_EACH(node, &tree->nodes)
		node->first_child = 0;
	for (uint32_t i = (uint32_t)tree->nodes.count; i-- > 1;) {
		struct tree_node *parent = &tree->nodes.items[tree->nodes.items[i].parent];

		tree->nodes.items[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}
}

static void add_up(const struct call_tree *tree, struct tree_column *column)
{
	memcpy(column->total, column->self, tree->nodes.count * sizeof(*column->total));
	for (size_t i = tree->nodes.count; i-- > 1;)
		weight_add(&column->total[tree->nodes.items[i].parent], &column->total[i]);
}

static void weigh_states(const struct call_tree *tree, struct tree_column *column,
			 const uint32_t *nodes)
{
	const struct profile *profile = column->scale.profile;

	column->states = xcalloc(tree->nodes.count, sizeof(*column->states));
	VECTOR_EACH(cell, &profile->cells)
		column->states[*nodes++]
			      [meter_kind_state(profile->meters.items[cell->key.meter].kind)] +=
			measure_value(column->scale.measure, cell->key.meter, &cell->reading);
	for (size_t i = tree->nodes.count; i-- > 1;)
		for (size_t state = 0; state < ARRAY_SIZE(*column->states); state++)
			column->states[tree->nodes.items[i].parent][state] +=
				column->states[i][state];
}

static void weigh(const struct call_tree *tree, struct tree_column *column, const uint32_t *nodes)
{
	if (measure_has_waits(column->scale.measure->name))
		weigh_states(tree, column, nodes);
	column->self = xcalloc(tree->nodes.count, sizeof(*column->self));
	column->total = xreallocarray(NULL, tree->nodes.count, sizeof(*column->total));
	VECTOR_EACH(cell, &column->scale.profile->cells) {
		struct weight weight = scale_weigh(&column->scale, cell->key.meter, &cell->reading);

		weight_add(&column->self[*nodes++], &weight);
	}
	add_up(tree, column);
}

struct call_tree *call_tree_new(const struct tree_shape *shape, const struct scale *scales,
				size_t count)
{
	struct call_tree *tree = NEW(struct call_tree);
	uint32_t *nodes[TREE_COLUMNS_MAX] = {0};
	struct flat_map children = {0};

	tree->rows = (struct rows){
		.key = shape->key, .inlined = shape->inlined, .matching = shape->matching};
	tree->column_count = count;
	rows_begin(&tree->rows, scales[0].profile, scales[count - 1].profile);
	VECTOR_PUSH(&tree->nodes, (struct tree_node){0});
	/* A row that two profiles share shows the later one's module. */
	for (size_t i = count; i-- > 0;)
		nodes[i] = add_profile(tree, &children, scales[i].profile, shape);
	flat_map_clear(&children);
	link_nodes(tree);
	for (size_t i = 0; i < count; i++) {
		tree->columns[i].scale = scales[i];
		weigh(tree, &tree->columns[i], nodes[i]);
		free(nodes[i]);
	}
	return tree;
}

void call_tree_free(struct call_tree *tree)
{
	for (size_t i = 0; i < tree->column_count; i++) {
		free(tree->columns[i].self);
		free(tree->columns[i].total);
		free(tree->columns[i].states);
	}
	rows_clear(&tree->rows);
	VECTOR_CLEAR(&tree->nodes);
	free(tree);
}

static void sort_siblings(struct call_tree *tree,
			  int (*compare)(const void *, const void *, void *))
{
	AUTO_FREE uint32_t *siblings = xcalloc(tree->rows.all.count, sizeof(*siblings));

	VECTOR_EACH(parent, &tree->nodes) {
		uint32_t *link = &parent->first_child;
		size_t count = 0;

		for (uint32_t child = *link; child; child = tree->nodes.items[child].next_sibling)
			siblings[count++] = child;
		if (count < 2)
			continue;
		qsort_r(siblings, count, sizeof(*siblings), compare, tree);
		for (size_t i = 0; i < count; i++) {
			*link = siblings[i];
			link = &tree->nodes.items[*link].next_sibling;
		}
		*link = 0;
	}
}

static const struct row *row_at(const struct call_tree *tree, const void *index)
{
	return call_tree_row(tree, &tree->nodes.items[*(const uint32_t *)index]);
}

static int compare_names(const void *left, const void *right, void *tree)
{
	const struct row *a = row_at(tree, left), *b = row_at(tree, right);

	return strcmp(a->shown, b->shown) ?: strcmp(a->module ?: "", b->module ?: "");
}

static int compare_totals(const void *left, const void *right, void *context)
{
	const struct call_tree *tree = context;
	const struct weight *totals = tree->columns->total;

	return weight_compare(&totals[*(const uint32_t *)left], &totals[*(const uint32_t *)right])
		       ?: row_compare_names(row_at(tree, left), row_at(tree, right));
}

void call_tree_sort_by_name(struct call_tree *tree)
{
	sort_siblings(tree, compare_names);
}

void call_tree_sort_by_weight(struct call_tree *tree)
{
	sort_siblings(tree, compare_totals);
}

static int compare_selves(const void *left, const void *right, void *selves)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return weight_compare((struct weight *)selves + a, (struct weight *)selves + b)
		       ?: (a > b) - (a < b);
}

size_t call_tree_keep_heaviest(struct call_tree *tree, size_t count)
{
	struct tree_column *column = tree->columns;
	AUTO_FREE uint32_t *stacks = xcalloc(tree->nodes.count, sizeof(*stacks));
	size_t found = 0;

	for (uint32_t node = 0; node < tree->nodes.count; node++)
		if (column->self[node].value)
			stacks[found++] = node;
	if (found <= count)
		return 0;
	qsort_r(stacks, found, sizeof(*stacks), compare_selves, column->self);
	for (size_t i = count; i < found; i++)
		column->self[stacks[i]] = (struct weight){0};
	add_up(tree, column);
	return found - count;
}

const struct tree_node *call_tree_next(const struct call_tree *tree, const struct tree_node *node,
				       bool descend)
{
	if (descend && node->first_child)
		return &tree->nodes.items[node->first_child];
	while (node->depth && !node->next_sibling)
		node = &tree->nodes.items[node->parent];
	return node->depth ? &tree->nodes.items[node->next_sibling] : NULL;
}

struct row_weight *call_tree_sum(const struct call_tree *tree, size_t column,
				 uint32_t (*row_of)(const void *context,
						    const struct tree_node *node),
				 const void *context)
{
	const struct tree_column *weights = &tree->columns[column];
	struct row_weight *sums = xcalloc(tree->rows.all.count, sizeof(*sums));
	AUTO_FREE uint32_t *active =
		xcalloc(tree->rows.all.count, sizeof(*active)); /* on the path */
	VECTOR(uint32_t) path = {0};

	for (const struct tree_node *node = tree->nodes.items;
	     (node = call_tree_next(tree, node, true));) {
		uint32_t row = row_of ? row_of(context, node) : node->row;

		for (; path.count && path.count >= node->depth; path.count--)
			if (*VECTOR_LAST(&path) != NO_ROW)
				active[*VECTOR_LAST(&path)]--;
		VECTOR_PUSH(&path, row);
		if (row == NO_ROW)
			continue;
		weight_add(&sums[row].self, &weights->self[call_tree_index(tree, node)]);
		if (!active[row]++)
			weight_add(&sums[row].total, &weights->total[call_tree_index(tree, node)]);
	}
	VECTOR_CLEAR(&path);
	return sums;
}

uint32_t call_tree_own_row(const void *tree, const struct tree_node *node)
{
	return call_tree_row(tree, node)->kind == ROW_TRUNCATED ? NO_ROW : node->row;
}
