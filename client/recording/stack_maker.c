#include "client/recording/stack_maker.h"

#include "common/unwind/elf_rules.h"
#include "common/unwind/unwinder.h"

#define CACHE_BITS 15
/* As many words as a record can hold, and the sample's own address. */
#define FRAMES_MAX (UINT16_MAX / sizeof(uint64_t) + 1)
/* Linux 6.19: a cookie follows, and the user's frames come in a later record. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

struct cached_location {
	uint64_t address;
	uint64_t tag;	/* of the scope that it was found in */
	uint64_t until; /* JIT code may be replaced from then on */
	const struct location *location;
};

/* Where addresses are looked up. */
struct scope {
	const struct address_space *space; /* NULL for a hypervisor or a guest */
	uint64_t tag;
	bool kernel;
};

/* A module's binding. The debug file is opened only for code that the binary says nothing of. */
struct module_rules {
	Elf *elf, *debug;
	struct elf_rules *rules, *debug_rules;
	bool debug_tried;
};

struct stack_maker {
	struct symbols *symbols;
	VECTOR(struct module_rules *) bindings;
	struct stack stack;
	struct stack_frame frames[FRAMES_MAX];
	struct cached_location cache[1 << CACHE_BITS];
};

struct stack_maker *stack_maker_new(struct symbols *symbols)
{
	struct stack_maker *maker = NEW(struct stack_maker);

	maker->symbols = symbols;
	maker->stack.frames = maker->frames;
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

struct address_chain stack_maker_chain(struct stack_maker *maker,
				       const struct recorded_sample *sample)
{
	const struct sample *data = &sample->data;
	struct address_chain chain = {data->callchain, data->callchain_length, false};

	if (data->user_registers && (sample->attr->sample_type & PERF_SAMPLE_STACK_USER))
		chain = unwind(maker, sample);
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

static struct scope scope_of(const struct recorded_sample *sample, uint64_t context)
{
	const struct open_file *open = (const struct open_file *)sample->file;
	const struct process *process = sample->thread->process;

	if (context == PERF_CONTEXT_USER)
		return (struct scope){process->space,
				      hash_u64(hash_u64(process->space->version) + process->serial),
				      false};
	if (context != PERF_CONTEXT_KERNEL)
		return (struct scope){NULL, 1, false};

	const struct address_space *space = task_table_kernel(sample->file->tasks);

	return (struct scope){
		space, hash_u64(hash_u64(space->version) - open->recording->code_changes), true};
}

static uint64_t context_of(const struct recorded_sample *sample)
{
	switch (sample->data.misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return PERF_CONTEXT_KERNEL;
	case PERF_RECORD_MISC_USER:
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return PERF_CONTEXT_USER;
	default:
		return PERF_CONTEXT_GUEST;
	}
}

static void fill_entry(struct stack_maker *maker, const struct recorded_sample *sample,
		       const struct scope *scope, uint64_t address, struct cached_location *entry)
{
	struct code_address at = {
		.mapping = scope->space ? address_space_find(scope->space, address) : NULL,
		.address = address,
		.time = sample->data.origin.time,
		.pid = scope->space ? sample->thread->process->pid : -1,
		.kernel = scope->kernel,
	};

	entry->address = address;
	entry->tag = scope->tag;
	entry->location = symbols_locate_until(maker->symbols, &at, &entry->until);
}

static inline const struct location *locate(struct stack_maker *maker,
					    const struct recorded_sample *sample,
					    const struct scope *scope, uint64_t address)
{
	uint64_t mixed = (address ^ scope->tag) * 0x9e3779b97f4a7c15ULL;
	struct cached_location *entry = &maker->cache[mixed >> (64 - CACHE_BITS)];

	if (entry->address != address || entry->tag != scope->tag ||
	    sample->data.origin.time >= entry->until)
		fill_entry(maker, sample, scope, address, entry);
	return entry->location;
}

/*
 * The leaf is always the sample's own address. A chain starts with that too, or with a less exact
 * one, unless the event leaves that mode's frames out. Returns where the callers begin.
 */
static size_t skip_leaf(const struct recorded_sample *sample, const struct address_chain *chain,
			uint64_t *leaf, uint64_t *context)
{
	bool has_ip = sample->attr->sample_type & PERF_SAMPLE_IP;
	uint64_t chain_context = *context;
	size_t first = 0;

	for (; first < chain->length && chain->entries[first] >= PERF_CONTEXT_MAX; first++)
		chain_context = chain->entries[first];
	if (first == chain->length ||
	    (has_ip && chain_context != *context && chain->entries[first] != *leaf))
		return 0;
	if (!has_ip)
		*leaf = chain->entries[first];
	*context = chain_context;
	return first + 1;
}

const struct stack *stack_maker_locate(struct stack_maker *maker,
				       const struct recorded_sample *sample,
				       const struct address_chain *chain, size_t depth)
{
	uint64_t leaf = sample->data.ip, context = context_of(sample);
	size_t next = skip_leaf(sample, chain, &leaf, &context), count = 1;
	struct scope scope = scope_of(sample, context);
	bool is_return = true;

	maker->frames[0] = (struct stack_frame){locate(maker, sample, &scope, leaf), leaf, false};
	for (depth = MIN(depth, FRAMES_MAX); next < chain->length && count < depth; next++) {
		uint64_t address = chain->entries[next];

		if (address >= PERF_CONTEXT_MAX) {
			scope = scope_of(sample, address);
			is_return = false;
			continue;
		}
		is_return &= address != 0;
		maker->frames[count++] = (struct stack_frame){
			locate(maker, sample, &scope, address - is_return), address, is_return};
		is_return = true;
	}
	maker->stack.depth = count;
	maker->stack.truncated = chain->truncated;
	return &maker->stack;
}

const struct location *stack_maker_locate_kernel(struct stack_maker *maker,
						 const struct recorded_sample *sample,
						 uint64_t address)
{
	struct scope scope = scope_of(sample, PERF_CONTEXT_KERNEL);

	return locate(maker, sample, &scope, address);
}
