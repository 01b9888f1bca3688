#include "client/stacks/chain.h"

#include "common/base/flat_map.h"
#include "common/unwind/elf_rules.h"
#include "common/unwind/unwinder.h"

/* Linux 6.19: a cookie follows, and the user's frames come in a later record. */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
/* The most calls that an Intel CPU's last branch record holds. */
#define BRANCH_CALLS_MAX 32

/* A module's binding. The debug file is opened only for code that the binary says nothing of. */
struct module_rules {
	Elf *elf, *debug;
	struct elf_rules *rules, *debug_rules;
	bool debug_tried;
};

struct chain_finder {
	struct symbols *symbols;
	struct flat_map unwinders; /* by architecture */
	VECTOR(struct module_rules *) bindings;
	VECTOR(uint64_t) branch_chain;
};

struct chain_finder *chain_finder_new(struct symbols *symbols)
{
	struct chain_finder *finder = NEW(struct chain_finder);

	finder->symbols = symbols;
	return finder;
}

void chain_finder_free(struct chain_finder *finder)
{
	FLAT_MAP_EACH(slot, &finder->unwinders)
		unwinder_free(slot->pointer);
	VECTOR_EACH(each, &finder->bindings) {
		struct module_rules *binding = *each;

		if (binding->debug_rules)
			elf_rules_free(binding->debug_rules);
		if (binding->rules)
			elf_rules_free(binding->rules);
		elf_end(binding->debug);
		elf_end(binding->elf);
		free(binding);
	}
	flat_map_clear(&finder->unwinders);
	VECTOR_CLEAR(&finder->bindings);
	VECTOR_CLEAR(&finder->branch_chain);
	free(finder);
}

static const struct unwind_rule *find_rule(void *context, struct module *module, uint64_t key)
{
	struct chain_finder *finder = context;
	struct module_rules *binding = module->binding;

	if (!binding) {
		binding = NEW(struct module_rules);
		module->binding = binding;
		VECTOR_PUSH(&finder->bindings, binding);
		binding->elf = symbols_open_elf(finder->symbols, module);
		binding->rules = binding->elf ? elf_rules_new(binding->elf, NULL) : NULL;
	}
	if (!binding->rules)
		return NULL;

	const struct unwind_rule *rule = elf_rules_find(binding->rules, key);

	if (!rule_is_guess(rule))
		return rule;
	if (!binding->debug_tried) {
		binding->debug_tried = true;
		binding->debug = symbols_open_debug_elf(finder->symbols, module);
		if (binding->debug)
			binding->debug_rules = elf_rules_new(binding->elf, binding->debug);
	}
	return binding->debug_rules ? elf_rules_find(binding->debug_rules, key) : rule;
}

static struct address_chain unwind(struct chain_finder *finder, const struct stack_input *input)
{
	const struct architecture *architecture = input->architecture
							  ? architecture_find(input->architecture)
							  : architecture_native();
	struct unwinder *unwinder =
		flat_map_get_pointer(&finder->unwinders, (uintptr_t)architecture);

	if (!unwinder) {
		unwinder = unwinder_new(architecture, &(struct rule_source){find_rule, finder});
		flat_map_put_pointer(&finder->unwinders, (uintptr_t)architecture, unwinder);
	}

	const struct call_chain *chain =
		unwinder_walk(unwinder, input->attr, input->sample, input->process->space);

	return (struct address_chain){chain->entries, chain->length, chain->truncated};
}

/*
 * With `--call-graph lbr` the user's callers are in the branch stack, and the chain's own come
 * from frame pointers that may not exist. Each gets a marker, since it is no return address.
 */
static struct address_chain chain_of_branches(struct chain_finder *finder,
					      const struct sample *data)
{
	struct cursor branches = data->branches;
	size_t user = 0, calls = 0;

	finder->branch_chain.count = 0;
	for (; user < data->callchain_length && data->callchain[user] != PERF_CONTEXT_USER; user++)
		VECTOR_PUSH(&finder->branch_chain, data->callchain[user]);
	/* A kernel thread has no user frames. */
	for (; user < data->callchain_length && branches.left; calls++) {
		struct perf_branch_entry call;

		cursor_copy(&branches, &call, sizeof(call));
		if (!calls) {
			VECTOR_PUSH(&finder->branch_chain, PERF_CONTEXT_USER);
			VECTOR_PUSH(&finder->branch_chain, user + 1 < data->callchain_length
								   ? data->callchain[user + 1]
								   : call.to);
		}
		VECTOR_PUSH(&finder->branch_chain, PERF_CONTEXT_USER);
		VECTOR_PUSH(&finder->branch_chain, call.from);
	}
	return (struct address_chain){finder->branch_chain.items, finder->branch_chain.count,
				      calls >= BRANCH_CALLS_MAX};
}

struct address_chain chain_find(struct chain_finder *finder, const struct stack_input *input)
{
	const struct sample *data = input->sample;
	struct address_chain chain = {data->callchain, data->callchain_length, false};

	if (data->user_registers && (input->attr->sample_type & PERF_SAMPLE_STACK_USER))
		chain = unwind(finder, input);
	else if (data->branches.left &&
		 (input->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		chain = chain_of_branches(finder, data);
	else if (chain.length >= 2 && chain.entries[chain.length - 2] == CONTEXT_USER_DEFERRED)
		chain = (struct address_chain){chain.entries, chain.length - 2, true};
	else if (chain.length && !input->marks_cuts)
		chain.truncated = call_chain_hit_limit(input->attr, data);
	if (chain.length && chain.entries[chain.length - 1] == STACK_TRUNCATED_FRAME) {
		chain.length--;
		chain.truncated = true;
	}
	return chain;
}
