#include "common/unwind/precise.h"

#define INSTRUCTION_SIZE_MAX 15
/* Calls that may have been made by the time of a late interrupt. */
#define CALLS_SINCE_MAX 4

uint64_t precise_find_interrupt(const struct sample *sample, uint64_t ip)
{
	for (size_t i = 0; i + 1 < sample->callchain_length; i++)
		if (sample->callchain[i] == PERF_CONTEXT_USER)
			return sample->callchain[i + 1] == ip ? 0 : sample->callchain[i + 1];
	return 0;
}

static bool comes_next(uint64_t address, uint64_t ip)
{
	return address - ip - 1 < INSTRUCTION_SIZE_MAX;
}

/* The depth of the frame that made the call at `ip`, or 0 if that call has returned. */
static size_t find_calling_frame(const struct walk *walk, uint64_t ip)
{
	for (size_t depth = 1; depth < MIN(walk->depth, CALLS_SINCE_MAX + 1); depth++)
		if (comes_next(walk->frames[depth].ip, ip))
			return depth;
	return 0;
}

/* Moves the frames from `depth` on to `new_depth`, and their entries to `entry`. */
static void move_frames(struct walk *walk, struct call_chain *chain, size_t depth, size_t new_depth,
			size_t entry)
{
	size_t count = walk->depth - depth;
	size_t first = count ? walk->frames[depth].entry : chain->length;

	memmove(&chain->entries[entry], &chain->entries[first],
		(chain->length - first) * sizeof(*chain->entries));
	memmove(&walk->frames[new_depth], &walk->frames[depth], count * sizeof(*walk->frames));
	chain->length += entry - first;
	walk->depth = new_depth + count;
	for (size_t i = new_depth; i < walk->depth; i++)
		walk->frames[i].entry += (uint32_t)(entry - first);
}

/* The interrupted function becomes the caller. A signal handler returns to code that made no call.
 */
static void add_returned_leaf(struct walk *walk, struct call_chain *chain)
{
	static const struct unwind_rule returned = {.kind = RULE_STEP};
	struct walk_frame *leaf = walk->frames, *caller = leaf + 1;
	bool called = !leaf->rule || !leaf->rule->signal_frame;

	move_frames(walk, chain, 0, 1, leaf->entry + 2 - called);
	caller->entry += called;
	caller->arrival = ARRIVAL_RETURNED;
	leaf->cfa = leaf->sp;
	leaf->rule = &returned;
}

bool precise_move_leaf(struct walk *walk, struct call_chain *chain, uint64_t ip,
		       const struct unwind_rule *retired)
{
	struct walk_frame *leaf = walk->frames;
	/* Generated code can't be read, so only where it has led tells of a call. */
	bool may_call = retired->traits & TRAIT_HAS_CALLED ||
			(retired->kind == RULE_FRAME_POINTER && !retired->traits &&
			 !comes_next(leaf->ip, ip));
	size_t depth = may_call ? find_calling_frame(walk, ip) : 0;

	if (depth) {
		leaf->cfa = walk->frames[depth].cfa;
		leaf->rule = walk->frames[depth].rule;
		move_frames(walk, chain, depth + 1, 1, leaf->entry + 2);
	} else if (retired->traits & TRAIT_HAS_RETURNED) {
		if (walk->depth == STACK_DEPTH_MAX)
			return false;
		add_returned_leaf(walk, chain);
	}
	chain->entries[leaf->entry + 1] = leaf->ip = ip;
	return true;
}
