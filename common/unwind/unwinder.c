#include "common/unwind/unwinder.h"

#include "common/base/flat_map.h"

#include <sys/mman.h>

#define CACHE_SLOTS 8192
#define KERNEL_ENTRIES_MAX (STACK_DEPTH_MAX - 1)
#define DEFAULT_MAX_STACK 127
#define PREFETCH_BYTES 2048

/* Saves finding the mapping and asking the source. */
struct cache_slot {
	uint64_t key;	  /* rule_key of an address */
	uint64_t version; /* of the address space, which keeps the module and so the rule alive */
	const struct unwind_rule *rule;
};

/* A frame that has been left. Registers are restored from these only when a rule needs one. */
struct frame {
	const struct unwind_rule *rule;
	uint64_t sp, cfa;
};

struct unwinder {
	const struct architecture *machine;
	struct rule_source source;

	/* The walk in progress. */
	const struct architecture *architecture;
	struct unwind_rule frame_pointer_rule;
	const uint64_t *registers;
	uint64_t register_mask;
	struct cursor stack;
	uint64_t stack_start;
	struct frame frames[STACK_DEPTH_MAX];
	struct call_chain chain;

	struct cache_slot cache[CACHE_SLOTS];
};

static const struct unwind_rule unknown_rule = {.kind = RULE_UNKNOWN};
static const struct unwind_rule jit_rule = {.kind = RULE_FRAME_POINTER};

struct unwinder *unwinder_new(const struct architecture *architecture,
			      const struct rule_source *source)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->machine = architecture;
	unwinder->source = *source;
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	free(unwinder);
}

static bool read_sampled(const struct unwinder *unwinder, unsigned bit, uint64_t *ret)
{
	uint64_t mask = unwinder->register_mask;

	if (!(mask >> bit & 1))
		return false;
	*ret = unwinder->registers[__builtin_popcountll(mask & ((1ULL << bit) - 1))];
	return true;
}

static inline bool read_stack(const struct unwinder *unwinder, uint64_t address, uint64_t *ret)
{
	struct cursor stack = unwinder->stack;

	cursor_bytes(&stack, address - unwinder->stack_start);
	*ret = unwinder->architecture->word_size == 8 ? cursor_u64(&stack) : cursor_u32(&stack);
	return !stack.failed;
}

/* The value that a register has in frame `depth`; the leaf is 0. */
static bool read_register(const struct unwinder *unwinder, size_t depth, unsigned number,
			  uint64_t *ret)
{
	const struct architecture *architecture = unwinder->architecture;

	if (number >= architecture->register_count)
		return false;
	if (number == architecture->stack_pointer) {
		*ret = unwinder->frames[depth].sp;
		return true;
	}
	while (depth--) {
		const struct frame *frame = &unwinder->frames[depth];

		if (!(frame->rule->moved >> number & 1))
			continue;

		struct register_place place = frame->rule->places[number];
		uint64_t base = frame->cfa;

		if (place.kind == PLACE_LOST ||
		    (place.base != BASE_CFA && !read_register(unwinder, depth, place.base, &base)))
			return false;
		*ret = base + (uint64_t)place.offset;
		if (place.kind == PLACE_VALUE)
			return true;
		/* Compilers don't say when an epilogue has popped a register. */
		if (*ret >= frame->sp)
			return read_stack(unwinder, *ret, ret);
		/* Going on from here too would double the work with each such frame. */
		if (place.base != BASE_CFA && depth)
			return false;
	}
	return read_sampled(unwinder, architecture->sample_bits[number], ret);
}

static inline bool compute_cfa(const struct unwinder *unwinder, size_t depth,
			       const struct unwind_rule *rule, uint64_t *ret)
{
	uint64_t cfa = unwinder->frames[depth].sp, index;

	if (rule->cfa_base != unwinder->architecture->stack_pointer &&
	    !read_register(unwinder, depth, rule->cfa_base, &cfa))
		return false;
	cfa += (uint64_t)rule->cfa_offset;
	if (rule->cfa_scale) {
		if (!read_register(unwinder, depth, rule->cfa_index, &index))
			return false;
		cfa += index * rule->cfa_scale;
	}
	if (rule->cfa_load && !read_stack(unwinder, cfa, &cfa))
		return false;
	*ret = cfa + (uint64_t)rule->cfa_addend;
	return true;
}

/* Leaves frame `depth`, in which the code stopped (`exact`) or made a call. */
static inline bool step(struct unwinder *unwinder, size_t depth, const struct unwind_rule *rule,
			bool exact, uint64_t *ret_ip)
{
	const struct architecture *architecture = unwinder->architecture;
	struct frame *frame = &unwinder->frames[depth];
	struct register_place place = rule->places[architecture->return_address];

	frame->rule = rule;
	if (!compute_cfa(unwinder, depth, rule, &frame->cfa))
		return false;
	frame[1].sp = frame->cfa;
	if (place.kind == PLACE_MEMORY && place.base == BASE_CFA)
		return frame->cfa > frame->sp &&
		       read_stack(unwinder, frame->cfa + (uint64_t)place.offset, ret_ip);
	/* A call overwrites the link register, so only code that stopped can still have it. */
	if (!exact && !(rule->moved >> architecture->return_address & 1))
		return false;
	return read_register(unwinder, depth + 1, architecture->return_address, ret_ip);
}

/* NULL where there is no code. */
static inline const struct unwind_rule *
find_rule(struct unwinder *unwinder, const struct address_space *space, uint64_t ip, bool exact)
{
	uint64_t address = ip - !exact, key = rule_key(address, exact);
	struct cache_slot *slot = &unwinder->cache[hash_u64(key + space->version) % CACHE_SLOTS];

	if (slot->key == key && slot->version == space->version)
		return slot->rule;

	const struct mapping *mapping = address_space_find(space, address);
	const struct unwind_rule *rule = NULL;

	if (!mapping || (mapping->protection && !(mapping->protection & PROT_EXEC)))
		return NULL;
	if (mapping->module->kind == MODULE_ANONYMOUS)
		rule = &jit_rule;
	else if (mapping->module->kind == MODULE_FILE || mapping->module->kind == MODULE_VDSO)
		rule = unwinder->source.find(
			unwinder->source.context, mapping->module,
			rule_key(mapping_file_offset(mapping, address), exact));
	if (!rule)
		return &unknown_rule;
	*slot = (struct cache_slot){key, space->version, rule};
	return rule;
}

/*
 * The ABI ends a chain of frame pointers with a zero. It counts only in a file's code, where the
 * chain itself led: elsewhere the register may hold anything.
 */
static bool ends_frame_chain(const struct unwinder *unwinder, size_t depth,
			     const struct unwind_rule *rule)
{
	uint64_t frame_pointer;

	return rule != &jit_rule && depth &&
	       unwinder->frames[depth - 1].rule == &unwinder->frame_pointer_rule &&
	       read_register(unwinder, depth, unwinder->architecture->frame_pointer,
			     &frame_pointer) &&
	       !frame_pointer;
}

/* True if it reaches the root. */
static bool walk_user(struct unwinder *unwinder, const struct address_space *space, uint64_t ip)
{
	struct call_chain *chain = &unwinder->chain;
	bool exact = true;

	unwinder->frames[0].sp = unwinder->stack_start;
	for (size_t depth = 0;; depth++) {
		const struct unwind_rule *rule = find_rule(unwinder, space, ip, exact);

		if (!rule && depth)
			return false;
		/* No call leads to the code that returns from a signal handler either. */
		if (exact || rule->signal_frame)
			chain->entries[chain->length++] = PERF_CONTEXT_USER;
		chain->entries[chain->length++] = ip;
		if (!rule)
			return false;
		if (rule->kind == RULE_FRAME_POINTER) {
			if (ends_frame_chain(unwinder, depth, rule))
				return true;
			rule = &unwinder->frame_pointer_rule;
		}
		if (rule->kind != RULE_STEP)
			return rule->kind == RULE_ROOT;
		if (depth + 1 == STACK_DEPTH_MAX || !step(unwinder, depth, rule, exact, &ip))
			return false;
		ip &= unwinder->architecture->address_mask;
		exact = rule->signal_frame;
		if (ip >= PERF_CONTEXT_MAX || ip == STACK_TRUNCATED_FRAME)
			return false;
	}
}

static void use_architecture(struct unwinder *unwinder, const struct architecture *architecture)
{
	int32_t record_size = 2 * architecture->word_size;

	if (unwinder->architecture == architecture)
		return;
	unwinder->architecture = architecture;
	unwinder->frame_pointer_rule =
		rule_for_call(architecture, architecture->frame_pointer, record_size);
	rule_set_place(&unwinder->frame_pointer_rule, architecture->frame_pointer, PLACE_MEMORY,
		       BASE_CFA, -record_size);
}

static bool in_user_mode(const struct sample *sample)
{
	return (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
}

/* True if there is no user stack, or all of it has been added. */
static bool add_user_frames(struct unwinder *unwinder, const struct perf_event_attr *attr,
			    const struct sample *sample, const struct address_space *space)
{
	const struct architecture *architecture = unwinder->machine;
	struct call_chain *chain = &unwinder->chain;
	uint64_t ip;

	if (sample->user_abi == PERF_SAMPLE_REGS_ABI_NONE && !in_user_mode(sample))
		return true;
	if (architecture && architecture->word_size == 8 &&
	    sample->user_abi == PERF_SAMPLE_REGS_ABI_32)
		architecture = architecture->compat;
	unwinder->registers = sample->user_registers;
	unwinder->register_mask = sample->user_registers ? attr->sample_regs_user : 0;
	if (!architecture || !space || !read_sampled(unwinder, architecture->ip_sample_bit, &ip) ||
	    !read_sampled(unwinder, architecture->sample_bits[architecture->stack_pointer],
			  &unwinder->stack_start)) {
		if (in_user_mode(sample)) {
			chain->entries[chain->length++] = PERF_CONTEXT_USER;
			chain->entries[chain->length++] = sample->ip;
		}
		return false;
	}
	/* The kernel's workers within a process, such as io_uring's, never run its code. */
	if (!ip && !unwinder->stack_start)
		return true;
	use_architecture(unwinder, architecture);
	unwinder->stack = sample->user_stack;
	/* Another CPU has copied it, and each frame would otherwise wait for its line in turn. */
	for (size_t i = 0; i < MIN(unwinder->stack.left, PREFETCH_BYTES); i += CACHE_LINE)
		__builtin_prefetch(unwinder->stack.at + i);
	return walk_user(unwinder, space, ip);
}

static bool is_limit(const struct perf_event_attr *attr, const uint64_t *entries, size_t length)
{
	size_t limit = attr->sample_max_stack ? attr->sample_max_stack : DEFAULT_MAX_STACK;
	size_t frames = 0;

	if (length < limit)
		return false;
	for (size_t i = 0; i < length; i++)
		frames += entries[i] < PERF_CONTEXT_MAX;
	return frames >= limit;
}

/* True if they are all there. */
static bool add_kernel_frames(struct call_chain *chain, const struct perf_event_attr *attr,
			      const struct sample *sample)
{
	for (size_t i = 0; i < sample->callchain_length; i++) {
		if (sample->callchain[i] == PERF_CONTEXT_USER)
			break;
		if (i == KERNEL_ENTRIES_MAX)
			return false;
		chain->entries[chain->length++] = sample->callchain[i];
	}
	if (!chain->length && !attr->exclude_callchain_kernel &&
	    (sample->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) {
		chain->entries[chain->length++] = PERF_CONTEXT_KERNEL;
		chain->entries[chain->length++] = sample->ip;
	}
	return !is_limit(attr, chain->entries, chain->length);
}

const struct call_chain *unwinder_walk(struct unwinder *unwinder,
				       const struct perf_event_attr *attr,
				       const struct sample *sample,
				       const struct address_space *space)
{
	struct call_chain *chain = &unwinder->chain;

	chain->length = 0;
	chain->truncated = !add_kernel_frames(chain, attr, sample);
	if (!add_user_frames(unwinder, attr, sample, space))
		chain->truncated = true;
	if (chain->truncated)
		chain->entries[chain->length++] = STACK_TRUNCATED_FRAME;
	return chain;
}

bool call_chain_hit_limit(const struct perf_event_attr *attr, const struct sample *sample)
{
	return is_limit(attr, sample->callchain, sample->callchain_length);
}
