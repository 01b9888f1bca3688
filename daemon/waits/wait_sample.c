#include "daemon/waits/wait_sample.h"

#include "common/unwind/architecture.h"
#include "daemon/sink/wait_stacks.h"

static uint64_t user_ip_of(const struct perf_event_attr *attr, const struct sample *sample)
{
	uint64_t bit = 1ULL << architecture_native()->ip_sample_bit;

	return sample->user_registers[__builtin_popcountll(attr->sample_regs_user & (bit - 1))];
}

struct wait_stack wait_stack_of_sample(const struct perf_event_attr *attr,
				       const struct sample *sample)
{
	const uint64_t *chain = sample->callchain;
	size_t length = sample->callchain_length, user = 0;
	struct wait_stack stack = {.user_abi = sample->user_abi,
				   .user_registers = sample->user_registers,
				   .user_stack = sample->user_stack};

	if (sample->user_registers)
		stack.user_ip = user_ip_of(attr, sample);
	while (user < length && chain[user] != PERF_CONTEXT_USER)
		user++;
	if (user > 0) {
		stack.kernel_frames = chain + 1;
		stack.kernel_depth = user - 1;
	} else if (!length) {
		stack.kernel_frames = &sample->ip;
		stack.kernel_depth = 1;
	}
	if (user + 1 < length) {
		stack.user_frames = chain + user + 1;
		stack.user_depth = length - user - 1;
		stack.user_ip = stack.user_frames[0];
	}
	return stack;
}

static void add_frames(struct buffer *out, uint64_t context, const uint64_t *frames, size_t depth)
{
	if (!depth)
		return;
	buffer_add_u64(out, context);
	buffer_add(out, frames, depth * sizeof(*frames));
}

static void add_callchain(struct buffer *out, const struct wait_stack *stack)
{
	size_t start = out->size;

	buffer_add_u64(out, 0);
	add_frames(out, PERF_CONTEXT_KERNEL, stack->kernel_frames, stack->kernel_depth);
	add_frames(out, PERF_CONTEXT_USER, stack->user_frames, stack->user_depth);
	*(uint64_t *)(out->data + start) = (out->size - start) / sizeof(uint64_t) - 1;
}

static void add_user_state(struct buffer *out, const struct perf_event_attr *attr,
			   const struct wait_stack *stack)
{
	size_t registers = (size_t)__builtin_popcountll(attr->sample_regs_user);

	buffer_add_u64(out, stack->user_abi);
	if (stack->user_abi)
		buffer_add(out, stack->user_registers, registers * sizeof(uint64_t));

	/* The stack's two sizes and the cgroup are still to come. */
	size_t room = RECORD_SIZE_MAX - out->size - 3 * sizeof(uint64_t);
	size_t size = MIN(stack->user_stack.left, room) / 8 * 8;

	buffer_add_u64(out, size);
	buffer_add(out, stack->user_stack.at, size);
	if (size)
		buffer_add_u64(out, size);
}

void wait_sample_compose(struct buffer *out, const struct perf_event_attr *attr,
			 const struct wait_stack *stack)
{
	struct wait_sample_head sample = {
		.head.header.type = PERF_RECORD_SAMPLE,
		.head.header.misc =
			stack->kernel_depth ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.head.ip = stack->kernel_depth ? stack->kernel_frames[0] : stack->user_ip,
	};

	out->size = 0;
	buffer_add(out, &sample, sizeof(sample));
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		add_callchain(out, stack);
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		add_user_state(out, attr, stack);
	if (attr->sample_type & PERF_SAMPLE_CGROUP)
		buffer_add_u64(out, 0);
	compose_end(out, 0, NULL);
}
