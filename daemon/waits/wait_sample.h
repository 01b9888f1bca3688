/* Puts a sample of `offcpu-time` together, all but its time, period and address. */
#pragma once

#include "common/perfdata/compose.h"

/* Where a thread waits. All zeros is a stack that is not known. */
struct wait_stack {
	const uint64_t *kernel_frames; /* leaf first, without markers */
	size_t kernel_depth;
	const uint64_t *user_frames; /* by frame pointers, where the event asks for that */
	size_t user_depth;
	uint64_t user_ip;

	/* As in struct sample. */
	uint64_t user_abi;
	const uint64_t *user_registers;
	struct cursor user_stack;
};

/* The stack of an input's sample, which was taken with the same options. It points into it. */
struct wait_stack wait_stack_of_sample(const struct perf_event_attr *attr,
				       const struct sample *sample);

/* Replaces what `out` holds. */
void wait_sample_compose(struct buffer *out, const struct perf_event_attr *attr,
			 const struct wait_stack *stack);
