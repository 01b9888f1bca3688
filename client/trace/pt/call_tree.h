/* Call stacks, added up: a node for each distinct path of functions. */
#pragma once

#include "client/symbols/location.h"
#include "common/base/flat_map.h"
#include "common/base/memory.h"

#define NO_NODE UINT32_MAX

struct cost {
	uint64_t calls, instructions, ns;
};

struct call_node {
	const struct location *location; /* NULL for a root */
	uint32_t parent;		 /* NO_NODE for a root */
	struct cost self;
};

/* All zeros is empty. */
struct call_tree {
	VECTOR(struct call_node) nodes;
	struct flat_map children; /* by parent and function: the index plus 1 */
};

static inline void cost_add(struct cost *sum, const struct cost *cost)
{
	sum->calls += cost->calls;
	sum->instructions += cost->instructions;
	sum->ns += cost->ns;
}

void call_tree_clear(struct call_tree *tree);
uint32_t call_tree_add_root(struct call_tree *tree);
/* Finds or adds it. */
uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, const struct location *location);
/* Makes a root the node of the function that called its children, and returns the new root. */
uint32_t call_tree_name_root(struct call_tree *tree, uint32_t root,
			     const struct location *location);
/* Adds all of `other` below a node. New nodes come after their parents. */
void call_tree_merge(struct call_tree *tree, uint32_t below, const struct call_tree *other);
