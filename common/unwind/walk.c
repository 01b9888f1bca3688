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
		    return_address != chain[index] ||
		    !walk_read_stack(walk, frame_pointer, &frame_pointer))
			break;
	}
	return 0;
}
