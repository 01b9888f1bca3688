/*
 * Where the main stacks of busy processes begin. The kernel's copy of a stack runs on through the
 * arguments and the environment, which are often most of it and hold no frame.
 */
#pragma once

#include "common/host/host.h"
#include "common/perfdata/record.h"
#include "daemon/events/kernel_features.h"

#define STACK_TOP_SLOTS 64

struct stack_top {
	int32_t pid;
	uint32_t samples; /* counted until it is worth a look at /proc */
	uint64_t address; /* 0: unknown */
	uint64_t since;	  /* an earlier sample may be of the program before an exec */
};

/* All zeros knows nothing. */
struct stack_tops {
	struct stack_top slots[STACK_TOP_SLOTS];
	uint64_t sp_bit; /* in sample_regs_user */
};

/* How many of a sample's stack bytes can hold frames. */
size_t stack_tops_trim(struct stack_tops *tops, const struct host *host,
		       const struct kernel_features *features, const struct perf_event_attr *attr,
		       const struct sample *sample);

/* After a record that may mean a new process or a new program under this pid. */
static inline void stack_tops_forget(struct stack_tops *tops, int32_t pid)
{
	tops->slots[(uint32_t)pid % STACK_TOP_SLOTS] = (struct stack_top){0};
}
