#include "common/unwind/walk.h"

#define RED_ZONE 128
/* The kernel shortens the copy to keep the record within its size. */
#define RECORD_OVERHEAD_MAX 2048
/* Past this, an address is taken to be on another stack. */
#define FRAME_SIZE_MAX (8 << 20)

bool walk_read_sampled(const struct walk *walk, unsigned bit, uint64_t *ret)
{
	uint64_t mask = walk->sample->user_registers ? walk->attr->sample_regs_user : 0;

	if (!(mask >> bit & 1))
		return false;
	*ret = walk->sample->user_registers[__builtin_popcountll(mask & ((1ULL << bit) - 1))];
	return true;
}

const struct stack_extras *walk_extras(struct walk *walk)
{
	if (!walk->asked_for_extras && walk->hooks.find_extras)
		walk->extras = walk->hooks.find_extras(walk->hooks.context, walk->sample);
	walk->asked_for_extras = true;
	return walk->extras;
}

static bool read_extras(struct walk *walk, uint64_t address, uint64_t *ret)
{
	const struct stack_extras *extras = walk_extras(walk);

	for (size_t i = 0; extras && i < extras->window_count; i++)
		if (walk_read_window(walk, &extras->windows[i], address, ret))
			return true;
	return false;
}

static enum cut_reason why_unreadable(const struct walk *walk, uint64_t address)
{
	uint64_t distance = address - walk->stack.address, copied = walk->stack.bytes.left;

	if (!copied)
		return CUT_NO_USER_STATE;
	if (-distance <= RED_ZONE)
		return CUT_RED_ZONE;
	if (address - walk->frames[walk->depth - 1].sp > FRAME_SIZE_MAX || distance > INT32_MAX)
		return CUT_OTHER_STACK;
	return copied + RECORD_OVERHEAD_MAX >= walk->attr->sample_stack_user ? CUT_STACK_SIZE
									     : CUT_MISSING_PAGE;
}

bool walk_read_elsewhere(struct walk *walk, uint64_t address, uint64_t *ret)
{
	if (read_extras(walk, address, ret))
		return true;
	walk->failure = why_unreadable(walk, address);
	return false;
}

bool walk_read_register(struct walk *walk, size_t depth, unsigned number, uint64_t *ret)
{
	const struct architecture *architecture = walk->architecture;

	if (number >= architecture->register_count)
		return false;
	if (number == architecture->stack_pointer) {
		*ret = walk->frames[depth].sp;
		return *ret;
	}
	while (depth--) {
		const struct walk_frame *frame = &walk->frames[depth];

		if (!(frame->rule->moved >> number & 1))
			continue;

		struct register_place place = frame->rule->places[number];
		uint64_t base = frame->cfa;

		if (place.kind == PLACE_LOST ||
		    (place.base != BASE_CFA && !walk_read_register(walk, depth, place.base, &base)))
			return false;
		*ret = base + (uint64_t)place.offset;
		if (place.kind == PLACE_VALUE)
			return true;
		/* Compilers don't say when an epilogue has popped a register. */
		if (*ret >= frame->sp)
			return walk_read_stack(walk, *ret, ret);
		if (!depth && read_extras(walk, *ret, &base)) {
			*ret = base;
			return true;
		}
		/* Going on from here too would double the work with each such frame. */
		if (place.base != BASE_CFA && depth)
			return false;
	}
	return walk_read_sampled(walk, architecture->sample_bits[number], ret);
}

static bool read_place(struct walk *walk, size_t depth, struct register_place place, uint64_t *ret)
{
	if (!walk_read_register(walk, depth, place.base, ret))
		return false;
	*ret += (uint64_t)place.offset;
	return place.kind == PLACE_VALUE || walk_read_stack(walk, *ret, ret);
}

/* A Go function asks for more stack before it has saved its link register. The runtime keeps it. */
static bool read_goroutine_link(struct walk *walk, const struct walk_frame *frame, uint64_t *ret)
{
	const struct stack_extras *extras = walk_extras(walk);

	if (!extras || extras->goroutine.sp != frame->sp || extras->goroutine.ip != frame->ip)
		return false;
	*ret = extras->goroutine.link;
	return true;
}

bool walk_find_return_address(struct walk *walk, size_t depth, uint64_t *ret)
{
	const struct walk_frame *frame = &walk->frames[depth];
	unsigned link = walk->architecture->return_address;

	if (frame->rule->interrupted_at.kind)
		return read_place(walk, depth, frame->rule->interrupted_at, ret);
	/* A call overwrites the link register, so only code that stopped can still have it. */
	if (frame->arrival == ARRIVAL_STOPPED || frame->rule->moved >> link & 1)
		return walk_read_register(walk, depth + 1, link, ret);
	return read_goroutine_link(walk, frame, ret);
}

/* If the frame has a record of its own, the frame pointer leads to it, and the rule places it. */
void walk_find_stack_pointer(struct walk *walk, size_t depth, const struct unwind_rule *rule)
{
	const struct architecture *architecture = walk->architecture;
	struct register_place saved = rule->places[architecture->frame_pointer];
	struct register_place link = rule->places[architecture->return_address];
	uint64_t record;

	if (rule->cfa_base != architecture->stack_pointer || saved.kind != PLACE_MEMORY ||
	    link.base != saved.base || link.offset != saved.offset + architecture->word_size ||
	    !walk_read_register(walk, depth, architecture->frame_pointer, &record))
		return;

	uint64_t sp = record - (uint64_t)saved.offset -
		      (saved.base == BASE_CFA ? (uint64_t)rule->cfa_offset : 0);

	if (sp - walk->frames[depth].sp < FRAME_SIZE_MAX)
		walk->frames[depth].sp = walk->frames[depth - 1].cfa = sp;
}

size_t walk_find_in_kernel_chain(struct walk *walk, uint64_t record)
{
	const struct architecture *architecture = walk->architecture;
	const uint64_t *chain = walk->sample->callchain;
	size_t length = walk->sample->callchain_length, index = 0;
	uint64_t frame_pointer, return_address;

	while (index < length && chain[index] != PERF_CONTEXT_USER)
		index++;
	if (!walk_read_sampled(walk, architecture->sample_bits[architecture->frame_pointer],
			       &frame_pointer))
		return 0;
	/* After the marker and the leaf, each record on the way has given one entry. */
	for (index += 2; index < length; index++) {
		if (frame_pointer == record)
			return index;
		if (!walk_read_stack(walk, frame_pointer + architecture->word_size,
				     &return_address) ||
		    (return_address & walk->address_mask) != chain[index] ||
		    !walk_read_stack(walk, frame_pointer, &frame_pointer))
			break;
	}
	return 0;
}
