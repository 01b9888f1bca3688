/* A function's place in a call tree: its own weight, its callers' and its callees'. */
#pragma once

#include "client/profile/call_tree.h"

struct callers_target {
	const struct call_tree *tree;
	const bool *rows; /* by row: whether it is the function, which several may be */
};

/* These are for call_tree_sum, with a `struct callers_target` as the context. */

uint32_t callers_own_row(const void *target, const struct tree_node *node);
uint32_t callers_caller_row(const void *target, const struct tree_node *node);
uint32_t callers_callee_row(const void *target, const struct tree_node *node);

/* The first column's weight of all its rows as one. */
struct row_weight callers_whole(const struct callers_target *target);
