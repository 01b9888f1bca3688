/* The inside of one stack walk: the sample's memory, and the registers of each frame so far. */
#pragma once

#include "common/unwind/unwinder_hooks.h"

/* How a frame's address was come by. */
enum arrival {
	ARRIVAL_STOPPED,  /* the code was interrupted there */
	ARRIVAL_RETURNED, /* frame information says that it is a return address */
	ARRIVAL_INFERRED, /* it should be a return address */
	ARRIVAL_RETIRED,  /* only to look a rule up: the instruction there has just run */
};

/* Registers are restored from the frames that have been left only when a rule needs one. */
struct walk_frame {
	uint64_t ip, sp, cfa;
	const struct unwind_rule *rule; /* by which it was left */
	uint32_t entry;			/* in the call chain */
	enum arrival arrival;
};

struct walk {
	struct unwinder_hooks hooks;
	const struct architecture *architecture;
	const struct perf_event_attr *attr;
	const struct sample *sample;
	struct stack_window stack;
	uint64_t address_mask; /* the rest of a return address is a signature */
	bool asked_for_extras;
	const struct stack_extras *extras;
	enum cut_reason failure; /* of the last step */
	size_t depth;		 /* the frames that are in the chain */
	struct walk_frame frames[STACK_DEPTH_MAX];
};

static inline void walk_begin(struct walk *walk, const struct perf_event_attr *attr,
			      const struct sample *sample)
{
	walk->attr = attr;
	walk->sample = sample;
	walk->stack.bytes = sample->user_stack;
	walk->asked_for_extras = false;
	walk->extras = NULL;
	walk->depth = 0;
}

/* By the register's bit in sample_regs_user. */
bool walk_read_sampled(const struct walk *walk, unsigned bit, uint64_t *ret);
/* The value that a register has in frame `depth`; the leaf is 0. */
bool walk_read_register(struct walk *walk, size_t depth, unsigned number, uint64_t *ret);
/* May be NULL. */
const struct stack_extras *walk_extras(struct walk *walk);
/* For an address outside the kernel's copy. */
bool walk_read_elsewhere(struct walk *walk, uint64_t address, uint64_t *ret);
/* For a frame that has its rule and its CFA, unless the address is in the frame's memory. */
bool walk_find_return_address(struct walk *walk, size_t depth, uint64_t *ret);
/* For a frame that was reached with TRAIT_LEAST_CFA: corrects its stack pointer, if it can. */
void walk_find_stack_pointer(struct walk *walk, size_t depth, const struct unwind_rule *rule);
/* The index in the sample's own chain of the return address in a frame record, or 0. */
size_t walk_find_in_kernel_chain(struct walk *walk, uint64_t record);

static inline bool walk_read_window(const struct walk *walk, const struct stack_window *window,
				    uint64_t address, uint64_t *ret)
{
	struct cursor bytes = window->bytes;

	cursor_bytes(&bytes, address - window->address);
	*ret = walk->architecture->word_size == 8 ? cursor_u64(&bytes) : cursor_u32(&bytes);
	return !bytes.failed;
}

static inline bool walk_read_stack(struct walk *walk, uint64_t address, uint64_t *ret)
{
	return walk_read_window(walk, &walk->stack, address, ret) ||
	       walk_read_elsewhere(walk, address, ret);
}

static inline bool walk_compute_cfa(struct walk *walk, size_t depth, const struct unwind_rule *rule,
				    uint64_t *ret)
{
	uint64_t cfa = walk->frames[depth].sp, index;

	if (rule->cfa_base != walk->architecture->stack_pointer &&
	    !walk_read_register(walk, depth, rule->cfa_base, &cfa))
		return false;
	cfa += (uint64_t)rule->cfa_offset;
	if (rule->cfa_scale) {
		if (!walk_read_register(walk, depth, rule->cfa_index, &index))
			return false;
		cfa += index * rule->cfa_scale;
	}
	if (rule->cfa_load && !walk_read_stack(walk, cfa, &cfa))
		return false;
	*ret = cfa + (uint64_t)rule->cfa_addend;
	return true;
}

/* Leaves frame `depth`, and fills in the next one. */
static inline bool walk_step(struct walk *walk, size_t depth, const struct unwind_rule *rule,
			     enum arrival arrival)
{
	const struct architecture *architecture = walk->architecture;
	struct walk_frame *frame = &walk->frames[depth], *next = frame + 1;
	struct register_place place = rule->places[architecture->return_address];
	bool found;

	frame->rule = rule;
	walk->failure = arrival == ARRIVAL_INFERRED ? CUT_NO_FRAME_INFO : CUT_BAD_ADDRESS;
	if (!walk_compute_cfa(walk, depth, rule, &frame->cfa))
		return false;
	next->sp = frame->cfa;
	next->cfa = 0;
	next->arrival = rule->signal_frame ? ARRIVAL_STOPPED : arrival;
	if (place.kind == PLACE_MEMORY && place.base == BASE_CFA && !rule->interrupted_at.kind)
		found = (frame->cfa > frame->sp || rule->traits & TRAIT_SWITCHES_STACK) &&
			walk_read_stack(walk, frame->cfa + (uint64_t)place.offset, &next->ip);
	else
		found = walk_find_return_address(walk, depth, &next->ip);
	if (found)
		next->ip &= walk->address_mask;
	return found;
}
