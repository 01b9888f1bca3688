/* What the daemon and its BPF program, scheduler.bpf.c, tell each other. Times are monotonic. */
#pragma once

#include "daemon/waits/selection.h"

#define KERNEL_FRAMES_MAX 127
#define TASK_IDS_MAX (4U << 20) /* the kernel's PID_MAX_LIMIT */
#define SAVED_REGISTERS_MAX 42	/* words of struct pt_regs */

/* The one entry of the map `control`, which the daemon maps into its memory. */
struct wait_control {
	struct wait_policy policy;
	uint64_t missed; /* waits whose end the kernel ran no program for */
	uint32_t follow_forks;

	/* For the next scan. */
	uint32_t adopt_listed;	  /* those that are off the CPU, and were not seen to leave it */
	uint32_t disown_unlisted; /* they have left the cgroup */
	uint32_t repeat_stacks;	  /* the daemon has forgotten those that it was given */
	uint64_t listed[TASK_IDS_MAX / 64];
};

struct kernel_stack {
	uint64_t depth;
	uint64_t frames[KERNEL_FRAMES_MAX]; /* leaf first, without the scheduler's own */
};

/* The raw part of a sample that is taken when a thread is back on a CPU. It ends with its frames.
 */
struct ended_wait_report {
	struct wait_lengths lengths;
	uint32_t cpu; /* that it left */
	uint32_t scanned;
	struct kernel_stack kernel;
};

/* A scan gives one for each thread that is waiting. */
struct open_wait_report {
	int32_t pid, tid;
	uint64_t cgroup;
	uint64_t since;
	uint64_t woken; /* 0 while it is blocked */
	uint32_t cpu;
	uint16_t state;
	uint16_t has_stack; /* an open_wait_stack follows; only the first time */
};

struct open_wait_stack {
	uint64_t has_user_mode; /* 0 for a kernel thread */
	uint64_t registers[SAVED_REGISTERS_MAX];
	struct kernel_stack kernel;
};
