/*
 * The stack of each thread's latest wait, as it was written. A long wait is written in many
 * slices, and only the first brings a stack to unwind.
 */
#pragma once

#include "common/base/flat_map.h"
#include "common/perfdata/compose.h"
#include "common/unwind/cut_reason.h"

/* How every sample of `offcpu-time` begins. */
struct wait_sample_head {
	struct sample_head head;
	uint64_t address;
	int32_t cpu, reserved;
	uint64_t period;
};

/* In the address of a queued sample, which has no stack. A file never has it. */
#define WAIT_SAME_STACK_BIT 8U

/* All zeros is empty. */
struct wait_stacks {
	struct flat_map threads; /* by tid */
};

void wait_stacks_clear(struct wait_stacks *stacks);

/* The thread must have none. */
void wait_stacks_keep(struct wait_stacks *stacks, const struct perf_event_header *written,
		      enum cut_reason cut);
void wait_stacks_forget(struct wait_stacks *stacks, int32_t tid);
/* The slice with its thread's kept stack, valid until the next call; NULL if there is none. */
const struct perf_event_header *wait_stacks_repeat(struct wait_stacks *stacks,
						   const struct perf_event_attr *attr,
						   const struct wait_sample_head *slice,
						   enum cut_reason *ret_cut);
