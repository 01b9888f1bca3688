#include "daemon/runtimes/language_stack.h"

void language_stack_clear(struct language_stack *stack)
{
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		function_names_free(stack->names[i]);
	VECTOR_CLEAR(&stack->frames);
	buffer_clear(&stack->chain);
}

void language_stack_begin(struct language_stack *stack)
{
	stack->frames.count = 0;
	for (size_t i = 0; i < LANGUAGE_COUNT; i++)
		if (stack->names[i])
			function_names_trim(stack->names[i]);
}

void runtime_add_frame(const struct runtime_sample *sample, size_t depth,
		       const struct language_frame *frame)
{
	const struct language_frame unknown = {0};
	enum language language = sample->process->build->runtime->type->language;
	struct language_stack *stack = sample->frames;
	size_t index = stack->frames.count;

	if (index == LANGUAGE_FRAMES_MAX)
		return;
	if (index + 1 == LANGUAGE_FRAMES_MAX)
		frame = &unknown;
	if (!stack->names[language])
		stack->names[language] = function_names_new(stack->catalog, language);

	bool known = frame->name && frame->name[0];
	struct placed_frame placed = {
		.depth = MIN(depth, unwinder_depth(sample->walk)),
		.place = {.language = language,
			  .function = function_names_intern(
				  stack->names[language],
				  known ? frame->name : LANGUAGE_UNKNOWN_FUNCTION,
				  known && frame->file ? frame->file : ""),
			  .line = known ? frame->line : 0,
			  .inlined = frame->inlined,
			  .compiled = frame->compiled},
	};

	/* A process may have two runtimes, which call each other. */
	VECTOR_PUSH(&stack->frames, placed);
	for (; index && stack->frames.items[index - 1].depth > placed.depth; index--)
		stack->frames.items[index] = stack->frames.items[index - 1];
	stack->frames.items[index] = placed;
}

void language_stack_map(struct language_stack *stack, struct task_table *tasks,
			const struct record_origin *origin, struct buffer *out)
{
	const struct language_place *last = NULL;

	VECTOR_EACH(frame, &stack->frames) {
		const struct language_place *place = &frame->place;

		if (!last || last->language != place->language ||
		    last->function / NAME_TABLE_FUNCTIONS != place->function / NAME_TABLE_FUNCTIONS)
			function_names_map(stack->names[place->language], place->function, tasks,
					   origin, out);
		last = place;
	}
}

struct cursor language_stack_merge(struct language_stack *stack, const struct unwinder *walk,
				   const struct call_chain *native)
{
	struct buffer *chain = &stack->chain;
	size_t copied = 0;

	chain->size = 0;
	VECTOR_EACH(frame, &stack->frames) {
		size_t entry = frame->depth < unwinder_depth(walk)
				       ? unwinder_frame(walk, frame->depth).entry
				       : native->length - native->truncated;

		buffer_add(chain, native->entries + copied, (entry - copied) * sizeof(uint64_t));
		copied = entry;
		/* The native leaf keeps its own marker, which says that its address is exact. */
		if (frame == stack->frames.items && !frame->depth)
			buffer_add_u64(chain, PERF_CONTEXT_USER);
		buffer_add_u64(chain, language_address(&frame->place));
	}
	buffer_add(chain, native->entries + copied, (native->length - copied) * sizeof(uint64_t));
	return cursor_over(chain->data, chain->size);
}
