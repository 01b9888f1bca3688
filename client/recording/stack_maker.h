/* From a sample to its frames: finding its chain of addresses, and what each of them is. */
#pragma once

#include "client/recording/state.h"

/* As in a sample: leaf first, with PERF_CONTEXT_ markers. It may be empty. */
struct address_chain {
	const uint64_t *entries;
	size_t length;
	bool truncated;
};

struct stack_maker *stack_maker_new(struct symbols *symbols);
/* Before the symbols and the modules. */
void stack_maker_free(struct stack_maker *maker);

/* The sample's own chain, or what unwinding its stack memory gives. Valid until the next. */
struct address_chain stack_maker_chain(struct stack_maker *maker,
				       const struct recorded_sample *sample);
uint64_t stack_maker_hash(const struct recorded_sample *sample, const struct address_chain *chain);
/* At most `depth` frames. Valid until the next. */
const struct stack *stack_maker_locate(struct stack_maker *maker,
				       const struct recorded_sample *sample,
				       const struct address_chain *chain, size_t depth);
const struct location *stack_maker_locate_kernel(struct stack_maker *maker,
						 const struct recorded_sample *sample,
						 uint64_t address);
