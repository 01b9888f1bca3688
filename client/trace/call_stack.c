#include "client/trace/call_stack.h"

/* Deeper calls replace the top frame, so that code that never returns can't use up memory. */
#define DEPTH_MAX (1U << 16)

/* One step, applied to one stack. */
struct move {
	const struct call_observer *observer;
	const struct run *run;
	struct call_stack *stack;
	const struct step *step;
};

static inline struct frame *top(const struct move *move)
{
	return VECTOR_LAST(&move->stack->frames);
}

static inline bool is_filtered(const struct move *move)
{
	return move->run->file->setup.ranges.count;
}

static inline size_t depth(const struct move *move)
{
	return move->stack->frames.count;
}

static inline void unwind(const struct move *move, size_t to_depth)
{
	for (; depth(move) > to_depth; move->stack->frames.count--)
		if (move->observer->leave)
			move->observer->leave(move->observer->context, move->stack, move->step);
}

/* `seen` says that the step itself leaves the frames. */
static void empty(const struct move *move, bool seen)
{
	struct move leaving = *move;

	leaving.step = seen ? move->step : NULL;
	unwind(&leaving, 0);
	if (move->observer->emptied)
		move->observer->emptied(move->observer->context, move->stack);
	move->stack->start = 0;
}

static inline void push(const struct move *move, const struct block *block, enum frame_entry entry,
			uint64_t return_address, bool far)
{
	struct call_stack *stack = move->stack;

	if (depth(move) == DEPTH_MAX)
		unwind(move, DEPTH_MAX - 1);
	if (!stack->start)
		stack->start = stack->time;
	VECTOR_PUSH(&stack->frames,
		    (struct frame){.block = block,
				   .owner = block->owner,
				   .return_address = return_address,
				   .start = entry == ENTRY_CALLER ? stack->start : stack->time,
				   .selected_before = entry == ENTRY_CALLER ? 0 : stack->selected,
				   .entry = entry,
				   .kernel = block->kernel,
				   .far = far});
	if (move->observer->enter)
		move->observer->enter(move->observer->context, stack, move->step);
}

/* The depth of the top function's own frame, below any part that was moved out of it. */
static size_t function_depth(const struct move *move)
{
	return depth(move) -
	       (depth(move) > 1 && top(move)->block->cold && !top(move)->return_address);
}

static void replace_top(const struct move *move, const struct block *block, enum frame_entry entry)
{
	size_t below = function_depth(move) - 1;
	struct frame old = move->stack->frames.items[below];

	unwind(move, below);
	push(move, block, entry, old.return_address, old.far);
}

/* The index of the innermost frame that returns to `address`, or 0. */
static inline size_t find_return(const struct move *move, uint64_t address)
{
	for (size_t i = depth(move); address && i-- > 1;)
		if (move->stack->frames.items[i].return_address == address)
			return i;
	return 0;
}

/* Leaves that frame, and all above it. */
static inline bool unwind_to_address(const struct move *move, uint64_t address)
{
	size_t index = find_return(move, address);

	if (index)
		unwind(move, index);
	return index;
}

/* Leaves all above the innermost frame of the block's function, as longjmp and exceptions do. */
static bool unwind_to_function(const struct move *move, const struct block *block)
{
	if (top(move)->owner == block->owner)
		return true;
	for (size_t i = depth(move); block->bounded && i-- > 0;) {
		if (move->stack->frames.items[i].owner == block->owner) {
			unwind(move, i + 1);
			return true;
		}
	}
	return false;
}

/* Puts the block's function on top, when no call leads there. */
static inline void land(const struct move *move, const struct block *block)
{
	if (!depth(move))
		push(move, block, ENTRY_FOUND, 0, false);
	else if (top(move)->owner != block->owner && !unwind_to_function(move, block))
		replace_top(move, block, ENTRY_FOUND);
}

static void take_jump(const struct move *move)
{
	const struct block *target = move->step->target;
	const struct frame *function = &move->stack->frames.items[function_depth(move) - 1];

	if (target->owner == function->owner) {
		unwind(move, function_depth(move));
	} else if (target->cold && !function->block->cold) {
		unwind(move, function_depth(move));
		push(move, target, ENTRY_FOUND, 0, false);
	} else if (target->starts_function || function->block->stub) {
		replace_top(move, target, ENTRY_TAIL_CALL);
	} else if (move->step->kind == STEP_INDIRECT_JUMP || function->block->cold) {
		land(move, target);
	} else {
		replace_top(move, target, ENTRY_FOUND);
	}
}

static inline void take_call(const struct move *move)
{
	const struct step *step = move->step;
	const struct block *target = step->target;
	uint64_t next = step->address + step->block->size;
	/* Retpolines, and code that reads its own address, call into their own function. */
	bool local = target->owner == step->block->owner && !target->starts_function &&
		     (target->bounded || step->to == next);

	if (!local)
		push(move, target, ENTRY_CALL, next, false);
}

static inline void take_return(const struct move *move)
{
	const struct block *target = move->step->target;

	if (unwind_to_address(move, move->step->to)) {
		land(move, target);
	} else if (target->starts_function) {
		replace_top(move, target, ENTRY_TAIL_CALL);
	} else if (function_depth(move) == 1) {
		unwind(move, 0);
		push(move, target, ENTRY_CALLER, 0, false);
	} else {
		land(move, target);
	}
}

/* Whether the thread has gone on from where it was last seen, with nothing missing between. */
static bool follows_on(const struct move *move)
{
	const struct call_stack *stack = move->stack;

	return !stack->lost && (move->step->kind != STEP_SYNC || move->step->to == stack->resume);
}

/* The thread is back from code that is not traced, or from the kernel to an unexpected place. */
static void resume(const struct move *move, uint64_t expected)
{
	const struct block *target = move->step->target;
	bool whole = follows_on(move), filtered = is_filtered(move);

	if (!depth(move)) {
		bool called = whole && target->starts_function && (filtered || target->kernel);

		push(move, target, called ? ENTRY_CALL : ENTRY_FOUND, 0, false);
	} else if (move->step->to == expected ||
		   (whole && unwind_to_address(move, move->step->to))) {
		land(move, target);
	} else if (whole && (target->starts_function ||
			     (!target->bounded && target->owner != top(move)->owner))) {
		push(move, target, filtered ? ENTRY_CALL : ENTRY_SIGNAL, filtered ? 0 : expected,
		     false);
	} else if (whole && top(move)->kernel && target->kernel) {
		/* A task's trace stops in one function of the driver, and starts in another. */
		land(move, target);
	} else if (!unwind_to_function(move, target)) {
		empty(move, false);
		push(move, target, ENTRY_FOUND, 0, false);
	}
}

static void take_far_return(const struct move *move)
{
	const struct step *step = move->step;
	const struct frame *frames = move->stack->frames.items;
	bool to_kernel = step->target && step->target->kernel;
	size_t below = depth(move);

	if (step->target && unwind_to_address(move, step->to)) {
		land(move, step->target);
		return;
	}
	/* Out of the innermost interrupt, or else out of the kernel. */
	while (below && frames[below - 1].kernel &&
	       !(to_kernel && below < depth(move) && frames[below].far))
		below--;

	uint64_t expected = below < depth(move) ? frames[below].return_address : 0;

	if (below) {
		unwind(move, below);
		if (step->target)
			resume(move, expected);
	} else if (step->target) {
		unwind(move, 0);
		push(move, step->target, ENTRY_CALLER, 0, false);
	} else {
		empty(move, true);
	}
}

static inline void account(const struct move *move, struct overlap taken)
{
	struct call_stack *stack = move->stack;

	if (!stack->selected++)
		stack->first_selected = taken.from;
	stack->last_selected = taken.to;
	if (move->observer->spend && depth(move))
		move->observer->spend(move->observer->context, stack, move->step,
				      move->run->takes_time ? move->step->instructions : 0,
				      taken.length);
}

static void account_selected(const struct move *move, uint64_t from, uint64_t to)
{
	struct overlap taken = intervals_overlap(trace_file_times(move->run->file), from, to);

	if (taken.any)
		account(move, taken);
}

/* The time since the thread's last step, and this step's instructions, go to the top frame. */
static inline __attribute__((always_inline)) void spend(const struct move *move, bool time_counts)
{
	struct call_stack *stack = move->stack;
	uint64_t now = MAX(move->step->time, stack->time);
	uint64_t from = time_counts && stack->time ? stack->time : now;

	if (time_counts || !depth(move))
		stack->time = now;
	if (move->run->takes_task && move->run->unbounded)
		account(move, (struct overlap){true, from, now, now - from});
	else if (move->run->takes_task)
		account_selected(move, from, now);
}

static inline void take_branch(const struct move *move)
{
	const struct step *step = move->step;

	land(move, step->block);
	spend(move, true);
	move->stack->resume = step->target ? step->to : step->address + step->block->size;
	move->stack->outside = step->ends && step->target;
	if (step->kind == STEP_FAR_RETURN) {
		take_far_return(move);
	} else if (!step->target) {
		if (step->kind == STEP_RETURN && depth(move) > 1)
			unwind(move, depth(move) - 1);
		else if (step->kind == STEP_RETURN)
			empty(move, true);
	} else if (step->kind == STEP_CALL) {
		take_call(move);
	} else if (step->kind == STEP_RETURN) {
		take_return(move);
	} else if (step->kind == STEP_FAR_CALL) {
		push(move, step->target, ENTRY_SYSTEM_CALL, step->address + step->block->size,
		     true);
	} else if (step->target->owner != top(move)->owner) {
		take_jump(move);
	}
}

static void take_diversion(const struct move *move)
{
	const struct step *step = move->step;

	land(move, step->block);
	spend(move, true);
	move->stack->resume = step->target ? step->to : step->address;
	move->stack->outside = false;
	if (step->target && step->kind == STEP_ABORT)
		land(move, step->target);
	else if (step->target)
		push(move, step->target, ENTRY_INTERRUPT, step->address, true);
}

/*
 * Whether the kernel alone can have brought the thread here: by skipping or restarting an
 * instruction, or with a signal. If not, it has run unseen, as on a CPU that is not traced.
 */
static bool is_explained(const struct move *move)
{
	const struct step *step = move->step;
	uint64_t distance = step->to - move->stack->resume;

	return MIN(distance, -distance) <= INSTRUCTION_SIZE_MAX || is_filtered(move) ||
	       step->target->starts_function || !step->target->bounded || step->target->kernel ||
	       find_return(move, step->to);
}

/*
 * Code outside the filter calls into it. Of the frames out there, only those that traced code
 * called are known to be live: the rest were reached by a return or a tail call.
 */
static void leave_untraced(const struct move *unseen)
{
	const struct frame *frames = unseen->stack->frames.items;
	size_t live = depth(unseen);

	while (live && !frames[live - 1].return_address && !frames[live - 1].block->cold)
		live--;
	if (live)
		unwind(unseen, live);
	else
		empty(unseen, false);
}

static void take_begin(const struct move *move)
{
	struct call_stack *stack = move->stack;
	const struct step *step = move->step;
	const struct move unseen = {move->observer, move->run, stack, NULL};

	stack->lost |= depth(move) && !is_explained(move);

	bool whole = follows_on(move);

	/* Across a gap, frames that it may have left end where it was last seen. */
	if (!whole && depth(move) && step->to != stack->resume &&
	    !unwind_to_function(&unseen, step->target))
		empty(move, false);
	if (whole && stack->outside && step->target->starts_function && is_filtered(move))
		leave_untraced(&unseen);
	spend(move, whole && depth(move));
	stack->time = MAX(stack->time, move->step->time);
	resume(move, stack->resume);
	stack->resume = move->step->to;
	stack->lost = stack->outside = false;
}

/* The idle task has tid 0 on every CPU. */
static struct call_stack *stack_of(struct call_stacks *stacks, const struct run *run)
{
	uint64_t key = (uint64_t)(run->task->tid > 0 ? 0 : run->cpu + 2LL) << 32 |
		       (uint32_t)run->task->tid;
	struct call_stack *stack = flat_map_get_pointer(&stacks->by_thread, key);

	if (!stack) {
		stack = NEW(struct call_stack);
		stack->snapshot = run->snapshot;
		stack->gaps = run->gaps;
		flat_map_put_pointer(&stacks->by_thread, key, stack);
		VECTOR_PUSH(&stacks->all, stack);
	}
	return stack;
}

void call_stacks_follow(void *context, const struct run *run)
{
	struct call_stacks *stacks = context;
	struct call_stack *stack = stack_of(stacks, run);
	struct move move = {&stacks->observer, run, stack, run->steps};
	uint64_t born = MAX(stack->task.born, run->task->born);

	stacks->run = run;
	/* It has run another program, or its tid now belongs to another thread. */
	if (born > stack->task.born || run->task->pid != stack->task.pid)
		empty(&move, false);
	stack->task = *run->task;
	stack->task.born = born;
	stack->task.process = NULL;
	stack->lost |= run->snapshot != stack->snapshot || run->gaps != stack->gaps;
	stack->snapshot = run->snapshot;
	stack->gaps = run->gaps;

	for (; move.step < run->steps + run->count; move.step++) {
		if (step_ran_code(move.step)) {
			take_branch(&move);
		} else if (move.step->kind <= STEP_ABORT) {
			take_diversion(&move);
		} else if (move.step->kind <= STEP_SYNC) {
			take_begin(&move);
		} else {
			stack->lost |= move.step->kind == STEP_ERROR;
			if (stacks->observer.note)
				stacks->observer.note(stacks->observer.context, stack, move.step);
		}
	}
	stacks->run = NULL;
}

void call_stacks_finish(struct call_stacks *stacks)
{
	VECTOR_EACH(stack, &stacks->all) {
		empty(&(struct move){.observer = &stacks->observer, .stack = *stack}, false);
		VECTOR_CLEAR(&(*stack)->frames);
		free(*stack);
	}
	VECTOR_CLEAR(&stacks->all);
	flat_map_clear(&stacks->by_thread);
}
