#include "client/trace/pt/call_profile.h"

#include "client/trace/pt/call_stack.h"

/* A thread's own tree, until its stack empties: a return may yet reveal a caller above it all. */
struct growing_tree {
	struct call_tree tree;
	uint32_t root;
};

struct builder {
	struct flow *flow;
	struct call_profile *profile;
	struct call_stacks stacks;
	bool by_instruction;
	struct cost run_cost;
	struct flat_map threads; /* by tid: the index of its latest entry, plus 1 */
	struct flat_map cpus;	 /* the index plus 1 */
};

static void enter(void *context, struct call_stack *stack, const struct step *step)
{
	struct builder *builder = context;
	struct growing_tree *growing = stack->data;
	struct frame *frame = VECTOR_LAST(&stack->frames);
	const struct location *location = frame->block->location;

	(void)step;
	if (!growing) {
		growing = stack->data = NEW(struct growing_tree);
		growing->root = call_tree_add_root(&growing->tree);
	}
	if (frame->entry == ENTRY_CALLER)
		growing->root = call_tree_name_root(&growing->tree, growing->root, location);
	frame->node = call_tree_child(
		&growing->tree, stack->frames.count > 1 ? frame[-1].node : growing->root, location);
	if (frame_was_called(frame) && run_is_selected(builder->stacks.run)) {
		growing->tree.nodes.items[frame->node].self.calls++;
		builder->run_cost.calls++;
	}
}

static void spend(void *context, struct call_stack *stack, const struct step *step,
		  uint32_t instructions, uint64_t ns)
{
	struct builder *builder = context;
	struct growing_tree *growing = stack->data;
	struct cost cost = {.instructions = instructions, .ns = ns};

	cost_add(&growing->tree.nodes.items[VECTOR_LAST(&stack->frames)->node].self, &cost);
	cost_add(&builder->run_cost, &cost);
	if (builder->by_instruction)
		instruction_counts_add(&builder->profile->counts,
				       step->block ? step->block : step->target, instructions, ns);
}

static uint32_t root_of(struct builder *builder, const struct traced_task *task)
{
	struct call_profile *profile = builder->profile;
	const char *name = flow_task_name(builder->flow, task);
	uint64_t number = flat_map_get(&builder->threads, (uint32_t)task->tid);
	const struct profiled_thread *known = number ? &profile->threads.items[number - 1] : NULL;

	if (known && known->pid == task->pid && known->name == name)
		return known->root;
	VECTOR_PUSH(&profile->threads,
		    (struct profiled_thread){task->pid, task->tid, name,
					     call_tree_add_root(&profile->tree)});
	flat_map_put(&builder->threads, (uint32_t)task->tid, profile->threads.count);
	return VECTOR_LAST(&profile->threads)->root;
}

static void emptied(void *context, struct call_stack *stack)
{
	struct builder *builder = context;
	struct growing_tree *growing = MOVE(stack->data);

	if (!growing)
		return;
	if (stack->selected)
		call_tree_merge(&builder->profile->tree, root_of(builder, &stack->task),
				&growing->tree);
	call_tree_clear(&growing->tree);
	free(growing);
}

static void take_run(void *context, const struct run *run)
{
	struct builder *builder = context;
	struct call_profile *profile = builder->profile;
	uint64_t number = flat_map_get(&builder->cpus, (uint32_t)run->cpu);

	if (!number) {
		VECTOR_PUSH(&profile->cpus, (struct profiled_cpu){.cpu = run->cpu});
		number = profile->cpus.count;
		flat_map_put(&builder->cpus, (uint32_t)run->cpu, number);
	}
	builder->run_cost = (struct cost){0};
	call_stacks_follow(&builder->stacks, run);
	cost_add(&profile->cpus.items[number - 1].cost, &builder->run_cost);
	cost_add(&profile->total, &builder->run_cost);
}

struct error *call_profile_build(struct flow *flow, enum step_detail detail,
				 struct call_profile *ret)
{
	struct builder builder = {
		.flow = flow,
		.profile = ret,
		.stacks.observer = {.enter = enter,
				    .spend = spend,
				    .emptied = emptied,
				    .context = &builder},
		.by_instruction = detail == STEPS_BY_BLOCK,
	};

	*ret = (struct call_profile){0};

	struct error *error = flow_read(flow, detail, take_run, &builder);

	call_stacks_finish(&builder.stacks);
	flat_map_clear(&builder.threads);
	flat_map_clear(&builder.cpus);
	return error;
}

void call_profile_clear(struct call_profile *profile)
{
	call_tree_clear(&profile->tree);
	VECTOR_CLEAR(&profile->threads);
	VECTOR_CLEAR(&profile->cpus);
	instruction_counts_clear(&profile->counts);
}
