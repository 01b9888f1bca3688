#include "client/profile/callers.h"

uint32_t callers_own_row(const void *target, const struct tree_node *node)
{
	return ((const struct callers_target *)target)->rows[node->row] ? node->row : NO_ROW;
}

uint32_t callers_caller_row(const void *context, const struct tree_node *node)
{
	const struct callers_target *target = context;

	return target->rows[node->row] && node->parent ? target->tree->nodes.items[node->parent].row
						       : NO_ROW;
}

uint32_t callers_callee_row(const void *context, const struct tree_node *node)
{
	const struct callers_target *target = context;

	return target->rows[target->tree->nodes.items[node->parent].row] ? node->row : NO_ROW;
}

/* Row 0 stands for all of them. */
static uint32_t any_own_row(const void *target, const struct tree_node *node)
{
	return callers_own_row(target, node) == NO_ROW ? NO_ROW : 0;
}

struct row_weight callers_whole(const struct callers_target *target)
{
	AUTO_FREE struct row_weight *sums = call_tree_sum(target->tree, 0, any_own_row, target);

	return *sums;
}
