#include "client/recording/stack_maker.h"

#include "common/unwind/elf_rules.h"
#include "common/unwind/unwinder.h"

#define CACHE_BITS 15
#define MIX 0x9e3779b97f4a7c15ULL
/* Linux 6.19: a cookie follows, and the user's frames come in a later record. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
/* The most calls that an Intel CPU's last branch record holds. */
#define BRANCH_CALLS_MAX 32

struct cached_location {
	uint64_t address;
	uint64_t until; /* JIT code may be replaced from then on */
	const struct location *location;
	uint32_t index; /* the location's */
	uint32_t tag;	/* a hash of the scope that it was found in */
};

/* Where addresses are looked up. */
struct scope {
	const struct address_space *space; /* NULL for FRAME_FOREIGN */
	uint64_t tag;
};

/* A module's binding. The debug file is opened only for code that the binary says nothing of. */
struct module_rules {
	Elf *elf, *debug;
	struct elf_rules *rules, *debug_rules;
	bool debug_tried;
};

struct stack_maker {
	struct cached_location cache[1 << CACHE_BITS];
	struct symbols *symbols;
	VECTOR(struct module_rules *) bindings;
	VECTOR(uint64_t) branch_chain;
	struct scope scopes[FRAME_FOREIGN + 1]; /* of the last stack, by mode */
	uint64_t until; /* the last stack's locations all hold before this time */
	struct stack stack;
	struct stack_frame frames[2][STACK_FRAMES_MAX]; /* the last stack's, and the next one's */
};

struct stack_maker *stack_maker_new(struct symbols *symbols)
{
	struct stack_maker *maker = NEW(struct stack_maker);

	maker->symbols = symbols;
	maker->stack.frames = maker->frames[0];
	return maker;
}

void stack_maker_free(struct stack_maker *maker)
{
	VECTOR_EACH(each, &maker->bindings) {
		struct module_rules *binding = *each;

		if (binding->debug_rules)
			elf_rules_free(binding->debug_rules);
		if (binding->rules)
			elf_rules_free(binding->rules);
		elf_end(binding->debug);
		elf_end(binding->elf);
		free(binding);
	}
	VECTOR_CLEAR(&maker->bindings);
	VECTOR_CLEAR(&maker->branch_chain);
	free(maker);
}

static const struct unwind_rule *find_rule(void *context, struct module *module, uint64_t key)
{
	struct stack_maker *maker = context;
	struct module_rules *binding = module->binding;

	if (!binding) {
		module->binding = binding = NEW(struct module_rules);
		VECTOR_PUSH(&maker->bindings, binding);
		binding->elf = symbols_open_elf(maker->symbols, module);
		binding->rules = binding->elf ? elf_rules_new(binding->elf, NULL) : NULL;
	}
	if (!binding->rules)
		return NULL;

	const struct unwind_rule *rule = elf_rules_find(binding->rules, key);

	if (rule->kind != RULE_FRAME_POINTER)
		return rule;
	if (!binding->debug_tried) {
		binding->debug_tried = true;
		binding->debug = symbols_open_debug_elf(maker->symbols, module);
		if (binding->debug)
			binding->debug_rules = elf_rules_new(binding->elf, binding->debug);
	}
	return binding->debug_rules ? elf_rules_find(binding->debug_rules, key) : rule;
}

static struct address_chain unwind(struct stack_maker *maker, const struct recorded_sample *sample)
{
	struct open_file *open = (struct open_file *)sample->file;
	const char *arch = sample->file->info->arch;

	if (!open->unwinder)
		open->unwinder =
			unwinder_new(arch ? architecture_find(arch) : architecture_native(),
				     &(struct rule_source){find_rule, maker});

	const struct call_chain *chain = unwinder_walk(open->unwinder, sample->attr, &sample->data,
						       sample->thread->process->space);

	return (struct address_chain){chain->entries, chain->length, chain->truncated};
}

/*
 * With `--call-graph lbr` the user's callers are in the branch stack, and the chain's own come
 * from frame pointers that may not exist. Each gets a marker, since it is no return address.
 */
static struct address_chain chain_of_branches(struct stack_maker *maker, const struct sample *data)
{
	struct cursor branches = data->branches;
	size_t user = 0, calls = 0;

	maker->branch_chain.count = 0;
	for (; user < data->callchain_length && data->callchain[user] != PERF_CONTEXT_USER; user++)
		VECTOR_PUSH(&maker->branch_chain, data->callchain[user]);
	/* A kernel thread has no user frames. */
	for (; user < data->callchain_length && branches.left; calls++) {
		struct perf_branch_entry call;

		cursor_copy(&branches, &call, sizeof(call));
		if (!calls) {
			VECTOR_PUSH(&maker->branch_chain, PERF_CONTEXT_USER);
			VECTOR_PUSH(&maker->branch_chain, user + 1 < data->callchain_length
								  ? data->callchain[user + 1]
								  : call.to);
		}
		VECTOR_PUSH(&maker->branch_chain, PERF_CONTEXT_USER);
		VECTOR_PUSH(&maker->branch_chain, call.from);
	}
	return (struct address_chain){maker->branch_chain.items, maker->branch_chain.count,
				      calls >= BRANCH_CALLS_MAX};
}

struct address_chain stack_maker_chain(struct stack_maker *maker,
				       const struct recorded_sample *sample)
{
	const struct sample *data = &sample->data;
	struct address_chain chain = {data->callchain, data->callchain_length, false};

	if (data->user_registers && (sample->attr->sample_type & PERF_SAMPLE_STACK_USER))
		chain = unwind(maker, sample);
	else if (data->branches.left &&
		 (sample->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		chain = chain_of_branches(maker, data);
	else if (chain.length >= 2 && chain.entries[chain.length - 2] == CONTEXT_USER_DEFERRED)
		chain = (struct address_chain){chain.entries, chain.length - 2, true};
	else if (chain.length && !sample->file->info->notes.size)
		chain.truncated = call_chain_hit_limit(sample->attr, data);
	if (chain.length && chain.entries[chain.length - 1] == STACK_TRUNCATED_FRAME) {
		chain.length--;
		chain.truncated = true;
	}
	return chain;
}

static inline struct scope user_scope(const struct recorded_sample *sample)
{
	const struct process *process = sample->thread->process;

	return (struct scope){process->space, hash_u64(process->space->version) + process->serial};
}

static inline struct scope kernel_scope(const struct recorded_sample *sample)
{
	const struct open_file *open = (const struct open_file *)sample->file;
	const struct address_space *kernel = task_table_kernel(sample->file->tasks);

	return (struct scope){kernel, hash_u64(kernel->version) + open->recording->code_changes};
}

/* Both halves of the product, so that every bit of either word reaches every bit. */
static inline uint64_t hash_pair(uint64_t a, uint64_t b, uint64_t salt)
{
	unsigned __int128 product = (unsigned __int128)(a ^ salt) * (b ^ (salt >> 32 | salt << 32));

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* A hash for bytes, such as XXH3, takes three times the instructions at these lengths. */
uint64_t stack_maker_hash(const struct recorded_sample *sample, const struct address_chain *chain)
{
	uint64_t flags =
		2U * (sample->data.misc & PERF_RECORD_MISC_CPUMODE_MASK) + chain->truncated;
	uint64_t salt = MIX,
		 hash = hash_pair(user_scope(sample).tag, kernel_scope(sample).tag, salt);
	size_t at = chain->length % 2;

	hash += hash_pair(sample->data.ip, chain->length << 8 | flags, salt += MIX);
	hash += hash_pair(at ? chain->entries[0] : 0, 0, salt += MIX);
	for (; at < chain->length; at += 2)
		hash += hash_pair(chain->entries[at], chain->entries[at + 1], salt += MIX);
	return hash;
}

/* Returns whether addresses may mean something else than in the last stack. */
static bool enter_scopes(struct stack_maker *maker, const struct recorded_sample *sample)
{
	struct scope user = user_scope(sample), kernel = kernel_scope(sample);
	bool changed = user.tag != maker->scopes[FRAME_USER].tag ||
		       kernel.tag != maker->scopes[FRAME_KERNEL].tag ||
		       sample->data.origin.time >= maker->until;

	maker->scopes[FRAME_USER] = user;
	maker->scopes[FRAME_KERNEL] = kernel;
	return changed;
}

static enum frame_mode mode_of_context(uint64_t context)
{
	if (context == PERF_CONTEXT_USER)
		return FRAME_USER;
	return context == PERF_CONTEXT_KERNEL ? FRAME_KERNEL : FRAME_FOREIGN;
}

static enum frame_mode mode_of_sample(const struct recorded_sample *sample)
{
	unsigned mode = sample->data.misc & PERF_RECORD_MISC_CPUMODE_MASK;

	if (mode == PERF_RECORD_MISC_USER || mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN)
		return FRAME_USER;
	return mode == PERF_RECORD_MISC_KERNEL ? FRAME_KERNEL : FRAME_FOREIGN;
}

static void fill_entry(struct stack_maker *maker, const struct recorded_sample *sample,
		       enum frame_mode mode, uint64_t address, struct cached_location *entry)
{
	const struct scope *scope = &maker->scopes[mode];
	struct code_address at = {
		.mapping = scope->space ? address_space_find(scope->space, address) : NULL,
		.address = address,
		.time = sample->data.origin.time,
		.pid = scope->space ? sample->thread->process->pid : -1,
		.kernel = mode == FRAME_KERNEL,
	};

	entry->address = address;
	entry->tag = (uint32_t)scope->tag;
	entry->location = symbols_locate_until(maker->symbols, &at, &entry->until);
	entry->index = entry->location->index;
}

static inline const struct cached_location *locate(struct stack_maker *maker,
						   const struct recorded_sample *sample,
						   enum frame_mode mode, uint64_t address)
{
	uint64_t tag = maker->scopes[mode].tag;
	struct cached_location *entry = &maker->cache[(address ^ tag) * MIX >> (64 - CACHE_BITS)];

	if (entry->address != address || entry->tag != (uint32_t)tag ||
	    sample->data.origin.time >= entry->until)
		fill_entry(maker, sample, mode, address, entry);
	maker->until = MIN(maker->until, entry->until);
	return entry;
}

/*
 * The leaf is always the sample's own address. A chain starts with that too, or with a less exact
 * one, unless the event leaves that mode's frames out. Returns where the callers begin.
 */
static size_t find_leaf(const struct recorded_sample *sample, const struct address_chain *chain,
			struct stack_frame *leaf)
{
	bool has_ip = sample->attr->sample_type & PERF_SAMPLE_IP;
	enum frame_mode mode = mode_of_sample(sample);
	size_t first = 0;

	*leaf = (struct stack_frame){.address = sample->data.ip, .mode = (uint8_t)mode};
	for (; first < chain->length && chain->entries[first] >= PERF_CONTEXT_MAX; first++)
		mode = mode_of_context(chain->entries[first]);
	if (first == chain->length ||
	    (has_ip && mode != leaf->mode && chain->entries[first] != leaf->address))
		return 0;
	if (!has_ip)
		leaf->address = chain->entries[first];
	leaf->mode = (uint8_t)mode;
	return first + 1;
}

/* Fills in all but the locations, and returns how many frames there are. */
static size_t list_frames(const struct recorded_sample *sample, const struct address_chain *chain,
			  size_t depth, struct stack_frame *frames)
{
	const uint64_t *entries = chain->entries;
	size_t next = find_leaf(sample, chain, frames), end = chain->length, count = 1;
	enum frame_mode mode = frames->mode;

	for (bool is_return = true; next < end && count < depth; next++) {
		uint64_t address = entries[next];

		if (address >= PERF_CONTEXT_MAX) {
			mode = mode_of_context(address);
			is_return = false;
			continue;
		}
		frames[count].address = address;
		frames[count].mode = (uint8_t)mode;
		frames[count++].is_return = is_return && address;
		is_return = true;
	}
	return count;
}

/* One sample's callers are mostly those of the sample before. Returns how many are. */
static size_t copy_shared(const struct stack *last, struct stack_frame *frames, size_t count)
{
	size_t most = MIN(count, last->depth), shared = 0;

	for (const struct stack_frame *old_frames = last->frames + last->depth; shared < most;
	     shared++) {
		const struct stack_frame *old = --old_frames;
		struct stack_frame *frame = &frames[count - 1 - shared];

		if (frame->address != old->address || frame->mode != old->mode ||
		    frame->is_return != old->is_return)
			break;
		frame->location = old->location;
		frame->index = old->index;
	}
	return shared;
}

const struct stack *stack_maker_locate(struct stack_maker *maker,
				       const struct recorded_sample *sample,
				       const struct address_chain *chain, size_t depth)
{
	struct stack_frame *frames = maker->frames[maker->stack.frames == maker->frames[0]];
	size_t count = list_frames(sample, chain, MIN(depth, STACK_FRAMES_MAX), frames);
	size_t shared = enter_scopes(maker, sample) ? 0 : copy_shared(&maker->stack, frames, count);

	if (!shared)
		maker->until = UINT64_MAX;
	for (struct stack_frame *frame = frames; frame < frames + count - shared; frame++) {
		const struct cached_location *entry =
			locate(maker, sample, frame->mode, frame->address - frame->is_return);

		frame->location = entry->location;
		frame->index = entry->index;
	}
	maker->stack =
		(struct stack){frames, count, shared, chain->truncated, maker->until == UINT64_MAX};
	return &maker->stack;
}

const struct location *stack_maker_locate_kernel(struct stack_maker *maker,
						 const struct recorded_sample *sample,
						 uint64_t address)
{
	if (enter_scopes(maker, sample))
		maker->until = 0;
	return locate(maker, sample, FRAME_KERNEL, address)->location;
}
