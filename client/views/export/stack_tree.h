/*
 * Stacks merged from the root down, by name, so that two recordings can share one tree. Folded
 * stacks, the flame graph and diff are drawn from it.
 */
#pragma once

#include "client/views/export/weighted_profile.h"
#include "common/base/flat_map.h"

/* A profile of its own is BEFORE. */
enum stack_side { BEFORE, AFTER, STACK_SIDES };

enum stack_tree_option {
	TREE_COMM = 1 << 0,    /* each stack begins with its thread's name */
	TREE_INLINED = 1 << 1, /* inlined functions are frames */
	TREE_MODULES = 1 << 2, /* one name in two modules is two labels */
	/* The same, but for modules that one side lacks: another version may have another name. */
	TREE_SHARED_MODULES = 1 << 3,
};

enum label_kind {
	LABEL_PROGRAM,
	LABEL_LIBRARY,
	LABEL_KERNEL,
	LABEL_JIT,
	LABEL_THREAD, /* and the root */
	LABEL_UNKNOWN,
	LABEL_KINDS,
};

struct stack_label {
	char *name, *module; /* printable; the module is "" for what is no function */
	enum label_kind kind;
	bool named;
};

/* Node 0 is the root, so 0 also means none. */
struct stack_node {
	uint32_t label, parent, first_child, next_sibling;
	uint32_t depth;
	bool inlined; /* wherever it occurs */
	uint64_t self[STACK_SIDES], total[STACK_SIDES];
};

struct stack_tree {
	unsigned options;
	VECTOR(struct stack_node) nodes; /* each after its parent */
	VECTOR(struct stack_label) labels;
	struct label_entry *label_index;
	struct strings modules[STACK_SIDES]; /* their names, for TREE_SHARED_MODULES */
	struct flat_map children;	     /* a parent and a label -> the node */
};

/* Of one profile or two. Siblings are in the order of their names. */
struct stack_tree *stack_tree_new(const struct weighted_profile *sides, int count,
				  unsigned options);
void stack_tree_free(struct stack_tree *tree);
DEFINE_CLEANUP(struct stack_tree, stack_tree_free)

/* The node after this one, parents first; NULL at the end. `descend`: into its own children. */
const struct stack_node *stack_tree_next(const struct stack_tree *tree,
					 const struct stack_node *node, bool descend);

/* By its name, for want of a better sign: "libc.so.6", "[vdso]". */
bool object_is_library(const struct code_object *object);
