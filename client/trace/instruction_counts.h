/* How often each instruction ran, from steps that were decoded with STEPS_BY_BLOCK. */
#pragma once

#include "client/symbols/symbols.h"
#include "client/trace/step.h"
#include "common/base/flat_map.h"

struct cost {
	uint64_t calls, instructions, ns;
};

struct block_counts;

/* All zeros is empty. */
struct instruction_counts {
	struct flat_map by_block;
	VECTOR(struct block_counts *) all; /* in order of first appearance */
};

void instruction_counts_clear(struct instruction_counts *counts);
/* The block's first `instructions` ran, and share `ns`. With none, the time goes to the first. */
void instruction_counts_add(struct instruction_counts *counts, const struct block *block,
			    uint32_t instructions, uint64_t ns);
/* An instruction comes once for each block that it is in. */
void instruction_counts_each(const struct instruction_counts *counts, struct symbols *symbols,
			     void (*visit)(void *context, const struct location *location,
					   const struct cost *cost),
			     void *context);
