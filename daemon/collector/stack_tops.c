#include "daemon/collector/stack_tops.h"

#include "common/unwind/architecture.h"
#include "daemon/events/procfs.h"

#define SAMPLES_BEFORE_LOOK 64
/* A dynamic linker that is run as a program drops its own arguments, and starts a little higher. */
#define MARGIN 256

static void look_up(struct stack_tops *tops, struct stack_top *top, const struct host *host,
		    const struct kernel_features *features)
{
	const struct architecture *architecture = architecture_native();
	struct task_stat stat;

	tops->sp_bit = 1ULL << architecture->sample_bits[architecture->stack_pointer];
	top->address = procfs_stat(host, top->pid, &stat) ? stat.stack_start : 0;
	top->since = kernel_features_now(features);
}

size_t stack_tops_trim(struct stack_tops *tops, const struct host *host,
		       const struct kernel_features *features, const struct perf_event_attr *attr,
		       const struct sample *sample)
{
	int32_t pid = sample->origin.pid;
	struct stack_top *top = &tops->slots[(uint32_t)pid % STACK_TOP_SLOTS];
	size_t size = sample->user_stack.left;

	if (sample->origin.tid != pid || !sample->user_registers)
		return size;
	if (top->pid != pid)
		*top = (struct stack_top){.pid = pid};
	if (top->samples < SAMPLES_BEFORE_LOOK && ++top->samples == SAMPLES_BEFORE_LOOK)
		look_up(tops, top, host, features);
	if (!top->address || sample->origin.time < top->since)
		return size;

	uint64_t sp = sample->user_registers[__builtin_popcountll(attr->sample_regs_user &
								  (tops->sp_bit - 1))];

	return sp <= top->address ? MIN(size, top->address - sp + MARGIN) : size;
}
