/*
 * A profile's stacks merged from the root down, by row. Every table and picture that adds up is
 * drawn from one. It has a column of weights for each scale, so two recordings can share a tree.
 */
#pragma once

#include "client/profile/rows.h"

#define TREE_COLUMNS_MAX 2
#define NO_ROW UINT32_MAX

struct tree_shape {
	const char *label; /* its values stand above the roots; may be NULL */
	enum code_key key;
	bool inlined;
	enum row_matching matching;
	bool labels_alone; /* there is nothing below them */
};

/* Node 0 is the root, so 0 also means none. */
struct tree_node {
	uint32_t row, parent, first_child, next_sibling;
	uint32_t depth;
	bool inlined; /* wherever it occurs */
};

struct tree_column {
	struct scale scale;
	struct weight *self, *total; /* by node */
	amount_t (*states)[WAIT_RUNNABLE +
			   1]; /* each node's total; NULL for a measure without waits */
};

struct call_tree {
	struct rows rows;
	VECTOR(struct tree_node) nodes; /* each after its parent */
	struct tree_column columns[TREE_COLUMNS_MAX];
	size_t column_count;
};

/* Siblings are in no order until one of the two sorts. */
struct call_tree *call_tree_new(const struct tree_shape *shape, const struct scale *scales,
				size_t count);
void call_tree_free(struct call_tree *tree);
DEFINE_CLEANUP(struct call_tree, call_tree_free)

void call_tree_sort_by_name(struct call_tree *tree);
/* By the first column's totals, the largest first. */
void call_tree_sort_by_weight(struct call_tree *tree);
/* Takes the weight from all but the heaviest stacks of the first column. Returns how many lose it.
 */
size_t call_tree_keep_heaviest(struct call_tree *tree, size_t count);

static inline uint32_t call_tree_index(const struct call_tree *tree, const struct tree_node *node)
{
	return (uint32_t)(node - tree->nodes.items);
}

static inline const struct row *call_tree_row(const struct call_tree *tree,
					      const struct tree_node *node)
{
	return &tree->rows.all.items[node->row];
}

/* The node after this one, parents first; NULL at the end. `descend`: into its own children. */
const struct tree_node *call_tree_next(const struct call_tree *tree, const struct tree_node *node,
				       bool descend);

/* A row's weight in its own code, and with all that it calls. */
struct row_weight {
	struct weight self, total;
};

/*
 * Adds each node to the row that `row_of` gives it, unless that is NO_ROW. A stack counts once in a
 * row's total however often it passes through it. Without `row_of`, a node goes to its own row. The
 * caller frees the result, which has an entry for each row.
 */
struct row_weight *call_tree_sum(const struct call_tree *tree, size_t column,
				 uint32_t (*row_of)(const void *context,
						    const struct tree_node *node),
				 const void *context);
/* A `row_of` whose context is the tree. The stand-in for missing callers gets no row. */
uint32_t call_tree_own_row(const void *tree, const struct tree_node *node);
