#include "client/views/timeline/flow_timeline.h"

#include "client/trace/call_stack.h"
#include "common/base/log.h"

struct span {
	const struct function *function; /* NULL while it is open, and if it is not selected */
	uint64_t start, end;
};

/*
 * Viewers nest spans that start together in the order of the file, and a trace's clock makes many
 * such. So a span waits for the caller that starts with it.
 */
struct waiting_spans {
	VECTOR(struct span) spans; /* in order of entry; a frame's `node` is its index */
	uint64_t start;		   /* of the first, and so of any caller that a return reveals */
};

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
	struct waiting_spans *waiting = stack->data;
	struct frame *frame = VECTOR_LAST(&stack->frames);
	uint64_t start = writer->untimed ? writer->instructions : frame->start;

	(void)step;
	if (!waiting) {
		waiting = stack->data = NEW(struct waiting_spans);
		waiting->start = start;
	}
	frame->node = (uint32_t)waiting->spans.count;
	VECTOR_PUSH(&waiting->spans, (struct span){.start = start});
	if (frame->entry != ENTRY_CALLER)
		return;
	memmove(waiting->spans.items + 1, waiting->spans.items, frame->node * sizeof(struct span));
	frame->node = 0;
	waiting->spans.items[0] = (struct span){.start = waiting->start};
}

static void write_from(struct span_writer *writer, const struct call_stack *stack, size_t first)
{
	struct waiting_spans *waiting = stack->data;

	for (const struct span *span = waiting->spans.items + first;
	     span < waiting->spans.items + waiting->spans.count; span++)
		if (span->function)
			timeline_span(writer->timeline, stack->task.pid, stack->task.tid,
				      span->function, span->start, span->end);
	waiting->spans.count = first;
}

static void end_span(void *context, struct call_stack *stack, const struct step *step)
{
	struct span_writer *writer = context;
	struct waiting_spans *waiting = stack->data;
	const struct frame *frame = VECTOR_LAST(&stack->frames);
	struct span *span = &waiting->spans.items[frame->node];
	uint64_t caller_start = stack->frames.count > 1 ? waiting->spans.items[frame[-1].node].start
							: waiting->start;

	(void)step;
	if (stack->selected > frame->selected_before)
		*span = (struct span){
			frame->block->location->function, MAX(span->start, stack->first_selected),
			writer->untimed ? writer->instructions : stack->last_selected};
	if (!span->function || span->start > MAX(caller_start, stack->first_selected))
		write_from(writer, stack, frame->node);
}

static void write_rest(void *context, struct call_stack *stack)
{
	struct waiting_spans *waiting = stack->data;

	if (!waiting)
		return;
	write_from(context, stack, 0);
	VECTOR_CLEAR(&waiting->spans);
	free(MOVE(stack->data));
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

	if (step->kind == STEP_ERROR)
		step_describe_error(step, &text);
	else if (!run_is_selected(writer->stacks.run))
		return;
	else if (step->kind == STEP_POWER)
		power_event_describe(&step->power, &text);
	else
		buffer_printf(&text, "ptwrite %#llx", (unsigned long long)step->value);
	timeline_mark(writer->timeline, stack->task.pid, stack->task.tid,
		      writer->untimed ? writer->instructions : step->time, step_note_type(step),
		      buffer_text(&text));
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

struct error *flow_timeline_write(struct flow *flow, struct timeline *timeline)
{
	struct span_writer writer = {.flow = flow,
				     .timeline = timeline,
				     .stacks.observer = {.enter = begin_span,
							 .leave = end_span,
							 .spend = count_instructions,
							 .note = mark,
							 .emptied = write_rest,
							 .context = &writer}};
	struct error *error = flow_read(flow, STEPS_BY_FUNCTION, write_spans, &writer);

	call_stacks_finish(&writer.stacks);
	if (writer.untimed)
		log_warning("The trace has no timestamps, so the timeline shows an instruction as "
			    "a nanosecond.");
	return error;
}
