#include "client/recording/profile.h"
#include "client/views/report/report_sheet.h"

struct tree_node {
	const struct report_row *row; /* NULL for the node above all roots */
	uint64_t self, total;
	uint32_t index, parent, depth;
};

struct tree {
	struct report_rows rows;
	enum report_key key;
	VECTOR(struct tree_node) nodes;
	struct flat_map children; /* from a parent's index and a row's to the child's */
};

static const unsigned profile_keys[] = {
	[BY_SYMBOL] = PROFILE_INLINED,
	[BY_MODULE] = 0,
	[BY_LINE] = PROFILE_ADDRESSES,
	[BY_COMM] = PROFILE_INLINED | PROFILE_COMM,
	[BY_PID] = PROFILE_INLINED | PROFILE_COMM | PROFILE_PID,
	[BY_TID] = PROFILE_INLINED | PROFILE_COMM | PROFILE_TID,
	[BY_CPU] = PROFILE_INLINED | PROFILE_CPU,
};

static void tree_clear(struct tree *tree)
{
	report_rows_clear(&tree->rows);
	VECTOR_CLEAR(&tree->nodes);
	flat_map_clear(&tree->children);
}

static uint32_t descend(struct tree *tree, uint32_t parent, const struct report_row *row,
			uint64_t samples)
{
	uint64_t key = (uint64_t)parent << 32 | row->index;
	uint32_t child = (uint32_t)flat_map_get(&tree->children, key);

	if (tree->key == BY_MODULE && tree->nodes.items[parent].row == row)
		return parent;
	if (!child) {
		struct tree_node node = {.row = row,
					 .index = (uint32_t)tree->nodes.count,
					 .parent = parent,
					 .depth = parent ? tree->nodes.items[parent].depth + 1 : 0};

		child = node.index;
		VECTOR_PUSH(&tree->nodes, node);
		flat_map_put(&tree->children, key, child);
	}
	tree->nodes.items[child].total += samples;
	return child;
}

static void add_stack(struct tree *tree, const struct profile_stack *stack)
{
	int32_t id = tree->key == BY_PID   ? stack->pid
		     : tree->key == BY_TID ? stack->tid
					   : stack->cpu;
	uint32_t node = 0;

	if (report_key_is_task(tree->key))
		node = descend(tree, node,
			       report_rows_of_task(&tree->rows, tree->key, id, stack->comm),
			       stack->samples);
	if (stack->truncated)
		node = descend(tree, node, report_rows_truncated(&tree->rows), stack->samples);
	for (size_t i = stack->depth; i-- > 0;) {
		struct row_list list = report_rows_find(&tree->rows, stack->frames[i]);

		for (size_t k = list.count; k-- > 0;)
			node = descend(tree, node, list.items[k], stack->samples);
	}
	tree->nodes.items[node].self += stack->samples;
}

/* Siblings come together, the largest first. */
static int compare_nodes(const void *left, const void *right)
{
	const struct tree_node *a = left, *b = right;

	if (a->parent != b->parent)
		return a->parent < b->parent ? -1 : 1;
	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	return report_row_compare_names(a->row, b->row);
}

/* Depth first, and without recursion, since a stack can be thousands of frames deep. */
static void print_nodes(struct tree *tree, struct report_sheet *sheet)
{
	struct tree_node *nodes = tree->nodes.items;
	size_t count = tree->nodes.count;
	AUTO_FREE size_t *first_child = xcalloc(count, sizeof(*first_child)); /* by node index */
	VECTOR(size_t) pending = {0};

	qsort(nodes + 1, count - 1, sizeof(*nodes), compare_nodes);
	for (size_t at = count; at-- > 1;)
		first_child[nodes[at].parent] = at;
	if (first_child[0])
		VECTOR_PUSH(&pending, first_child[0]);
	while (pending.count) {
		size_t at = pending.items[--pending.count];
		const struct tree_node *node = &nodes[at];

		if (!report_sheet_add(sheet, node->row, node->self, node->total, node->depth))
			continue;
		if (at + 1 < count && nodes[at + 1].parent == node->parent)
			VECTOR_PUSH(&pending, at + 1);
		if (first_child[node->index])
			VECTOR_PUSH(&pending, first_child[node->index]);
	}
	VECTOR_CLEAR(&pending);
}

struct error *report_print_tree(struct recording *recording, const struct report_options *options)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO_CLEAR(tree_clear)
	struct tree tree = {
		.rows = {.symbols = recording_symbols(recording),
			 .key = report_key_is_task(options->key) ? BY_SYMBOL : options->key,
			 .inlined = !recording_options(recording)->no_inline},
		.key = options->key,
	};

	TRY(profile_build(recording, profile_keys[options->key], &profile));
	VECTOR_PUSH(&tree.nodes, (struct tree_node){0});
	VECTOR_EACH(stack, &profile->stacks)
		add_stack(&tree, *stack);

	struct report_sheet *sheet = report_sheet_begin(recording, options, true);

	print_nodes(&tree, sheet);
	report_sheet_end(sheet);
	return NULL;
}
