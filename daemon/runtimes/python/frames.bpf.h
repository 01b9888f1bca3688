/* Follows a CPython thread's frames, whose memory the next call will use again. */
#pragma once

#include "daemon/runtimes/python/objects.bpf.h"
#include "daemon/runtimes/python/thread_state.bpf.h"

struct python_walk {
	struct python_layout layout;
	uint64_t code_type;
	uint64_t frame;
	uint64_t landmark; /* a frame that has been passed; meeting it again shows a loop */
	/* In 3.11: the evaluator's _PyCFrame, its caller's, and where the caller's frames begin. */
	uint64_t cframe, outer_cframe, outer_frame;
	uint32_t count;
	uint32_t anchored; /* the entries up to the last anchor */
	enum { WALK_GOING, WALK_WHOLE, WALK_BROKEN } state;
	struct python_copy frame_copy;
	struct python_code_copy copy;
};

_Static_assert(sizeof(struct python_walk) <= CAPTURE_SCRATCH_SIZE, "the walk is in the scratch");
_Static_assert(sizeof(struct python_stack) <= CAPTURE_PAYLOAD_MAX, "the stack is the payload");

static __always_inline struct python_walk *python_walk(const struct capture *capture)
{
	return (void *)capture->record->scratch;
}

static __always_inline void add_entry(const struct capture *capture, enum python_entry_kind kind,
				      uint64_t value, int64_t instruction)
{
	struct python_walk *walk = python_walk(capture);
	struct python_stack *stack = (void *)capture->record->payload;
	uint64_t count = walk->count;

	barrier_var(count);
	if (count >= PYTHON_ENTRIES_MAX)
		return;
	stack->entries[count] = (struct python_entry){value, (int32_t)instruction, kind};
	walk->count++;
	if (kind == PYTHON_ANCHOR)
		walk->anchored = walk->count;
}

static __always_inline void enter_cframe(const struct capture *capture, uint64_t cframe)
{
	struct python_walk *walk = python_walk(capture);

	walk->cframe = cframe;
	walk->outer_cframe = capture_word(capture, cframe + PY_311_CFRAME_PREVIOUS);
	if (walk->outer_cframe)
		walk->outer_frame =
			capture_word(capture, walk->outer_cframe + walk->layout.cframe_frame);
}

static __always_inline int64_t current_instruction(const struct capture *capture, uint64_t code)
{
	const struct python_walk *walk = python_walk(capture);
	const struct python_layout *layout = &walk->layout;
	uint64_t bytecode = code + layout->code_size;

	if (layout->minor <= 10)
		return FIELD(int32_t, &walk->frame_copy, layout->frame_instruction) >>
		       (layout->minor == 9);
	if (layout->header_extra)
		bytecode = capture_word(capture, FIELD(uint64_t, &walk->copy.code, PY_CODE_COPIES) +
							 PY_COPIES_ENTRIES +
							 8ULL * FIELD(uint32_t, &walk->frame_copy,
								      PY_FRAME_COPY_INDEX));
	return (int64_t)(FIELD(uint64_t, &walk->frame_copy, layout->frame_instruction) -
			 bytecode) >>
	       1;
}

/* False if what is there is no frame. */
static __always_inline bool add_frame(const struct capture *capture)
{
	struct python_walk *walk = python_walk(capture);
	const struct python_layout *layout = &walk->layout;
	const struct python_copy *code_copy = &walk->copy.code;
	uint64_t code = FIELD(uint64_t, &walk->frame_copy, layout->frame_code) & ~PY_REFERENCE_TAGS;
	uint8_t owner = FIELD(uint8_t, &walk->frame_copy, layout->frame_owner);

	if (layout->minor >= 12 && owner >= PY_FRAME_OWNED_BY_INTERPRETER) {
		add_entry(capture, PYTHON_ANCHOR, walk->frame, 0);
		return true;
	}
	if (!capture_read(capture, &walk->copy.code, layout->code_size, code) ||
	    FIELD(uint64_t, code_copy, PY_OBJECT_TYPE + layout->header_extra) != walk->code_type)
		return false;

	int64_t instruction = current_instruction(capture, code);

	/* Python itself shows no frame that is still being set up, or that is one of its shims. */
	if (layout->minor >= 11 && owner != PY_FRAME_OWNED_BY_GENERATOR &&
	    instruction < FIELD(int32_t, code_copy, layout->code_first_traceable))
		return true;
	add_entry(capture, PYTHON_FRAME, identify_code(capture, layout, &walk->copy), instruction);
	return true;
}

static long step_to_caller(uint32_t step, const struct capture *capture)
{
	struct python_walk *walk = python_walk(capture);
	const struct python_layout *layout = &walk->layout;
	uint8_t size = layout->minor <= 10 ? layout->frame_instruction + sizeof(int32_t)
					   : layout->frame_owner + 1;

	if (walk->outer_cframe && walk->frame == walk->outer_frame) {
		add_entry(capture, PYTHON_ANCHOR, walk->cframe, 0);
		enter_cframe(capture, walk->outer_cframe);
		return 0;
	}
	if (!walk->frame) {
		walk->state = walk->outer_cframe ? WALK_BROKEN : WALK_WHOLE;
		return 1;
	}
	if (walk->frame == walk->landmark ||
	    !capture_read(capture, &walk->frame_copy, size, walk->frame) || !add_frame(capture)) {
		walk->state = WALK_BROKEN;
		return 1;
	}
	if (!(step & (step + 1)))
		walk->landmark = walk->frame;
	walk->frame = FIELD(uint64_t, &walk->frame_copy, layout->frame_previous);
	return 0;
}

static __always_inline void python_capture(struct capture *capture)
{
	const struct python_thread *thread = python_thread(capture);
	struct python_stack *stack = (void *)capture->record->payload;
	struct python_walk *walk = python_walk(capture);

	if (!find_python_thread(capture))
		return;
	stack->layout = thread->process.layout % PYTHON_LAYOUT_COUNT;
	walk->layout = python_layouts[thread->process.layout % PYTHON_LAYOUT_COUNT];
	walk->code_type = thread->process.code_type;
	walk->frame = top_frame(capture, &walk->layout, thread->state);
	walk->landmark = walk->outer_cframe = 0;
	walk->count = walk->anchored = 0;
	walk->state = WALK_GOING;
	if (walk->layout.minor == 11)
		enter_cframe(capture,
			     capture_word(capture, thread->state + walk->layout.thread_frame));
	bpf_loop(PYTHON_ENTRIES_MAX - 1, step_to_caller, capture, 0);
	/* An evaluator that is starting has a stale pointer to its frames, which may lead anywhere.
	 */
	if (walk->state == WALK_BROKEN)
		walk->count = walk->anchored;
	if (walk->state != WALK_WHOLE)
		add_entry(capture, PYTHON_UNKNOWN, 0, 0);
	capture_send(capture, RUNTIME_CPYTHON,
		     offsetof(struct python_stack, entries) +
			     walk->count * sizeof(struct python_entry));
}
