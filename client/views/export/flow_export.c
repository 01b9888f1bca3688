#include "client/views/export/flow_export.h"

#include "client/trace/pt/call_profile.h"

static struct profile_stack *stack_of_node(const struct call_profile *calls, uint32_t leaf,
					   const struct profiled_thread *thread)
{
	const struct call_node *nodes = calls->tree.nodes.items;
	size_t depth = 0;

	for (uint32_t node = leaf; nodes[node].location && depth <= STACK_DEPTH_MAX;
	     node = nodes[node].parent)
		depth++;

	uint64_t weight = call_profile_weight(calls, &nodes[leaf].self);
	struct profile_stack *stack = xmalloc(sizeof(*stack) + depth * sizeof(stack->frames[0]));

	*stack = (struct profile_stack){.samples = weight,
					.period = weight,
					.comm = thread->name,
					.pid = thread->pid,
					.tid = thread->tid,
					.cpu = -1,
					.truncated = depth > STACK_DEPTH_MAX,
					.depth = MIN(depth, STACK_DEPTH_MAX)};
	for (uint32_t i = 0, node = leaf; i < stack->depth; i++, node = nodes[node].parent)
		stack->frames[i] = nodes[node].location;
	return stack;
}

struct error *flow_export_profile(struct flow *flow, struct profile **ret, const char **ret_unit)
{
	AUTO_CLEAR(call_profile_clear) struct call_profile calls = {0};

	TRY(call_profile_build(flow, STEPS_BY_FUNCTION, &calls));

	struct profile *profile = profile_new();
	AUTO_FREE const struct profiled_thread **threads =
		xcalloc(calls.tree.nodes.count + 1, sizeof(*threads));

	VECTOR_EACH(thread, &calls.threads)
		threads[thread->root] = thread;
	for (uint32_t i = 0; i < calls.tree.nodes.count; i++) {
		const struct call_node *node = &calls.tree.nodes.items[i];

		if (!node->location)
			continue;
		threads[i] = threads[node->parent];
		if (call_profile_weight(&calls, &node->self))
			VECTOR_PUSH(&profile->stacks, stack_of_node(&calls, i, threads[i]));
	}
	profile->samples = profile->period = call_profile_weight(&calls, &calls.total);
	*ret = profile;
	*ret_unit = calls.total.ns ? "nanoseconds" : "instructions";
	return NULL;
}

static void count_run(void *context, const struct run *run)
{
	for (size_t i = 0; i < run->count && run_is_selected(run); i++)
		if (run->steps[i].instructions)
			instruction_counts_add(context, run->steps[i].block,
					       run->steps[i].instructions, 0);
}

static void annotate(void *context, const struct location *location, const struct cost *cost)
{
	annotation_add(context, location, cost->instructions);
}

struct error *flow_export_annotation(struct flow *flow, struct annotation *annotation)
{
	AUTO_CLEAR(instruction_counts_clear) struct instruction_counts counts = {0};

	TRY(flow_read(flow, STEPS_BY_BLOCK, count_run, &counts));
	instruction_counts_each(&counts, recording_symbols(flow_recording(flow)), annotate,
				annotation);
	return NULL;
}
