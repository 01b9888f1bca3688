/* Takes the stack of a thread in the middle of a wait, from outside and without stopping it. */
#pragma once

#include "daemon/runtimes/process_memory.h"
#include "daemon/waits/wait_sample.h"

struct host;

struct user_registers {
	uint64_t abi;	     /* PERF_SAMPLE_REGS_ABI_; NONE when they are not known */
	uint64_t values[64]; /* by their bits in sample_regs_user */
};

/* From the kernel's struct pt_regs. */
struct user_registers user_registers_of_saved(const uint64_t *saved);
/* /proc tells only the stack pointer and the instruction pointer. */
struct user_registers user_registers_of_procfs(const struct host *host, int32_t pid, int32_t tid);

/* For one scan. Set `attr`, and leave the rest zero. */
struct sleeper_reader {
	const struct perf_event_attr *attr; /* offcpu-time's */
	struct memory_cache *memory;
	struct buffer stack;
};

void sleeper_reader_clear(struct sleeper_reader *reader);

/*
 * As wait_sample_compose, where `stack` has only the kernel's frames. The result is of use only if
 * the thread turns out not to have run before this returned.
 */
void sleeper_compose(struct sleeper_reader *reader, struct buffer *out, int32_t tid,
		     const struct user_registers *registers, struct wait_stack stack);
