/* What a grouping can see of a location, as a hash that is the same in every run. */
#pragma once

#include "client/digest/grouping.h"

struct meanings {
	struct symbols *symbols;
	const struct grouping *grouping;
	VECTOR(uint64_t) known;	   /* by a location's index; 0 until it is needed */
	struct flat_map places;	   /* likewise, by a hash of a module and an offset */
	struct flat_map functions; /* likewise, by a function's */
};

void meanings_clear(struct meanings *meanings);
/*
 * Never 0. With `by_address` it holds for this run alone, since two versions of JIT code can have
 * the same name at the same address, and only their locations differ.
 */
uint64_t meanings_of_stack(struct meanings *meanings, const struct stack *stack);
/* With the time `until` which an address has that location, where that matters to the file. */
uint64_t meanings_of_address(struct meanings *meanings, const struct planned_file *planned,
			     const struct location *location, uint64_t until);
/* Looks the address up, and gives the same. */
uint64_t meanings_look_up(struct meanings *meanings, const struct planned_file *planned,
			  const struct code_address *at);
