#include "client/stacks/language_frames.h"

#include "common/base/text.h"
#include "common/languages/language.h"

/* Between a compiled call and its frame in JIT code, there is at most Python's evaluator. */
#define NATIVE_FRAMES_TO_JIT 2
/* HotSpot's frames are all in generated code, so nothing else leads to its library. */
#define HOTSPOT_LIBRARY "libjvm.so"

bool has_language_frames(const struct process *process)
{
	const struct mapping *first =
		address_space_find_from(process->space, LANGUAGE_ADDRESS_BASE);

	return first && is_language_address(first->start);
}

static const struct code_object *object_of(const struct stack_frame *frame)
{
	return frame->location->function->object;
}

static bool is_language(const struct stack_frame *frame)
{
	return object_of(frame)->language;
}

static bool is_named_jit(const struct stack_frame *frame)
{
	return object_of(frame)->jit && frame->location->function->named;
}

/* The frame under whose name a perf map or a jitdump has this same call, or NULL. */
static const struct stack_frame *find_twin(const struct stack_frame *frame,
					   const struct stack_frame *end)
{
	struct language_place place = language_place_at(frame->address);

	if (!place.compiled || place.inlined)
		return NULL;
	for (const struct stack_frame *next = frame + 1;
	     next < end && next <= frame + NATIVE_FRAMES_TO_JIT && !is_language(next); next++)
		if (object_of(next)->jit)
			return is_named_jit(next) ? next : NULL;
	return NULL;
}

/* The file whose code runs language frames itself, as an interpreter does; or NULL. */
static const struct code_object *find_interpreter(const struct stack *stack)
{
	for (const struct stack_frame *frame = stack->frames + 1;
	     frame < stack->frames + stack->depth; frame++)
		if (is_language(frame - 1) && !is_language(frame) && !object_of(frame)->jit)
			return object_of(frame);
	return NULL;
}

static bool is_runtime(const struct stack_frame *frame, const struct code_object *interpreter)
{
	const struct code_object *object = object_of(frame);

	return object == interpreter || (object->jit && !is_named_jit(frame)) ||
	       text_equal(object->name, HOTSPOT_LIBRARY);
}

/* Removes the runtime's frames from `first` on, and returns the new count. */
static size_t fold(struct stack_frame *frames, size_t first, size_t count,
		   const struct code_object *interpreter)
{
	size_t kept = first;

	for (size_t i = first; i < count; i++)
		if (!is_runtime(&frames[i], interpreter))
			frames[kept++] = frames[i];
	return kept;
}

static size_t copy_native(const struct stack *stack, struct stack_frame *out)
{
	size_t count = 0;

	for (size_t i = 0; i < stack->depth; i++)
		if (!is_language(&stack->frames[i]))
			out[count++] = stack->frames[i];
	return count;
}

static size_t copy_mixed(const struct stack *stack, struct frame_choice choice,
			 struct stack_frame *out)
{
	const struct code_object *interpreter = find_interpreter(stack);
	const struct stack_frame *end = stack->frames + stack->depth, *twin = NULL;
	size_t count = 0, after_language = 0;
	bool absorbed = false;

	for (const struct stack_frame *frame = stack->frames; frame < end; frame++) {
		if (is_language(frame) &&
		    ((twin = find_twin(frame, end)) ||
		     (choice.no_inline && language_place_at(frame->address).inlined)))
			continue;
		if (is_language(frame) || frame == twin) {
			if (choice.mode == SHOW_FOLDED && after_language)
				count = fold(out, after_language, count, interpreter);
			out[count++] = *frame;
			after_language = count;
			continue;
		}

		/* Nameless generated code is just the call that it runs, or the way into it. */
		absorbed = frame > stack->frames && (is_language(frame - 1) || absorbed) &&
			   object_of(frame)->jit && !is_named_jit(frame);

		if (!absorbed && choice.mode != SHOW_LANGUAGE)
			out[count++] = *frame;
	}
	return count;
}

size_t language_frames_choose(const struct stack *stack, struct frame_choice choice,
			      struct stack_frame *out)
{
	size_t count = choice.mode == SHOW_NATIVE ? copy_native(stack, out)
						  : copy_mixed(stack, choice, out);

	if (count)
		return count;
	memcpy(out, stack->frames, stack->depth * sizeof(*out));
	return stack->depth;
}
