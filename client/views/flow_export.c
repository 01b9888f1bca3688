#include "client/views/flow_export.h"

#include "client/pt/call_profile.h"
#include "client/pt/call_stack.h"
#include "common/base/log.h"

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

struct span_writer {
	struct flow *flow;
	struct timeline *timeline;
	struct call_stacks stacks;
	bool untimed;	       /* the clock counts instructions instead */
	uint64_t instructions; /* so far */
};

static void begin_span(void *context, struct call_stack *stack, const struct step *step)
{
	struct span_writer *writer = context;
	struct frame *frame = VECTOR_LAST(&stack->frames);

	(void)step;
	if (writer->untimed && frame->entry != ENTRY_CALLER)
		frame->start = writer->instructions;
}

static void end_span(void *context, struct call_stack *stack, const struct step *step)
{
	struct span_writer *writer = context;
	const struct frame *frame = VECTOR_LAST(&stack->frames);

	(void)step;
	if (stack->selected > frame->selected_before)
		timeline_span(writer->timeline, stack->task.pid, stack->task.tid,
			      frame->block->location->function,
			      MAX(frame->start, stack->first_selected),
			      writer->untimed ? writer->instructions : stack->last_selected);
}

static void count_instructions(void *context, struct call_stack *stack, const struct step *step,
			       uint32_t instructions, uint64_t ns)
{
	(void)stack, (void)step, (void)ns;
	((struct span_writer *)context)->instructions += instructions;
}

static void mark(void *context, struct call_stack *stack, const struct step *step)
{
	struct span_writer *writer = context;
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};
	bool error = step->kind == STEP_ERROR;

	if (error)
		step_describe_error(step, &text);
	else if (run_is_selected(writer->stacks.run))
		buffer_printf(&text, "ptwrite %#llx", (unsigned long long)step->value);
	else
		return;
	timeline_mark(writer->timeline, stack->task.pid, stack->task.tid,
		      writer->untimed ? writer->instructions : step->time,
		      error ? "error" : "ptwrite", buffer_text(&text));
}

static void write_spans(void *context, const struct run *run)
{
	struct span_writer *writer = context;

	writer->untimed = !run->file->setup.timed;
	if (run_is_selected(run))
		timeline_thread(writer->timeline, run->task->pid, run->task->tid,
				flow_task_name(writer->flow, run->task));
	call_stacks_follow(&writer->stacks, run);
}

struct error *flow_export_timeline(struct flow *flow, struct timeline *timeline)
{
	struct span_writer writer = {.flow = flow,
				     .timeline = timeline,
				     .stacks.observer = {.enter = begin_span,
							 .leave = end_span,
							 .spend = count_instructions,
							 .note = mark,
							 .context = &writer}};
	struct error *error = flow_read(flow, STEPS_BY_FUNCTION, write_spans, &writer);

	call_stacks_finish(&writer.stacks);
	if (writer.untimed)
		log_warning("The trace has no timestamps, so the timeline shows an instruction as "
			    "a nanosecond.");
	return error;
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
