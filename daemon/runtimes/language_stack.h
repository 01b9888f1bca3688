/* One sample's language frames, from when the runtimes give them until they are in its chain. */
#pragma once

#include "daemon/runtimes/function_names.h"
#include "daemon/runtimes/runtime.h"

struct placed_frame {
	size_t depth; /* of the native frame that ran it */
	struct language_place place;
};

/* All zeros, but for the catalog, is empty. */
struct language_stack {
	struct catalog *catalog;
	struct function_names *names[LANGUAGE_COUNT]; /* made when they are first needed */
	VECTOR(struct placed_frame) frames;	      /* innermost first */
	struct buffer chain;
};

void language_stack_clear(struct language_stack *stack);

void language_stack_begin(struct language_stack *stack);
/* As function_names_map, for each frame. */
void language_stack_map(struct language_stack *stack, struct task_table *tasks,
			const struct record_origin *origin, struct buffer *out);
/* The native chain with the frames in it, valid until the next call. */
struct cursor language_stack_merge(struct language_stack *stack, const struct unwinder *walk,
				   const struct call_chain *native);
