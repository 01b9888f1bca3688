/* The stacks of a scope's samples, fetched once each, and put into a profile as they are needed. */
#pragma once

#include "client/fleet/scope.h"
#include "client/profile/profile.h"

#define STACK_FILTERED_OUT UINT32_MAX

struct stored_stack {
	struct cursor locations; /* their ids, leaf first */
	bool truncated;
	bool placed;
	uint32_t node; /* once it is placed: the profile's, or STACK_FILTERED_OUT */
};

/* All zeros, with the first four, is empty. */
struct stored_stacks {
	struct profile *profile;
	struct filter *filter;
	struct frame_choice choice;
	bool leaf_only;

	struct result result; /* that the stacks point into */
	VECTOR(struct stored_stack) stacks;
	VECTOR(struct stack_frame) locations;	       /* each as a stack would have it */
	struct flat_map stacks_by_id, locations_by_id; /* the index plus 1 */
	VECTOR(struct stack_frame) frames;	       /* room for one stack, twice */
};

struct error *stored_stacks_fetch(struct stored_stacks *stacks, struct clickhouse *server,
				  const struct scope *scope) MUST_USE;
void stored_stacks_clear(struct stored_stacks *stacks);

/* Gives its node in the profile, or STACK_FILTERED_OUT. */
struct error *stored_stacks_place(struct stored_stacks *stacks, uint64_t id, uint32_t *ret)
	MUST_USE;
