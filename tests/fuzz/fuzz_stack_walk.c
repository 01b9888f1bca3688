/*
 * Any rules, registers and stack, as a subverted child and a hostile program could give them.
 * Input that is an ELF file goes instead through the making of rules, and is its own stack.
 */
#include "common/binaries/identity.h"
#include "common/unwind/elf_rules.h"
#include "common/unwind/machine_code.h"
#include "common/unwind/unwinder.h"
#include "tests/fuzz/fuzz.h"

#define RULE_COUNT 4
#define CODE_SIZE 0x10000
#define ELF_WALKS 64

struct source {
	struct unwind_rule rules[RULE_COUNT];
	struct elf_rules *elf_rules;
};

static const struct unwind_rule *
find_rule(void *context, __attribute__((unused)) struct module *module, uint64_t key)
{
	struct source *source = context;

	return source->elf_rules ? elf_rules_find(source->elf_rules, key)
				 : &source->rules[rule_key_offset(key) % RULE_COUNT];
}

static void walk(struct unwinder *unwinder, const struct sample *sample)
{
	struct module file = {.kind = MODULE_FILE}, anonymous = {.kind = MODULE_ANONYMOUS};
	struct mapping_node code = {.mapping = {.start = 0, .end = CODE_SIZE, .module = &file}};
	struct mapping_node jit = {
		.mapping = {.start = CODE_SIZE, .end = 2 * CODE_SIZE, .module = &anonymous},
		.sides = {&code}};
	struct address_space space = {.version = 1, .root = &jit};
	struct perf_event_attr attr = {.sample_regs_user = (1ULL << 33) - 1};
	const struct call_chain *chain = unwinder_walk(unwinder, &attr, sample, &space);

	if (chain->length > ARRAY_SIZE(chain->entries) ||
	    (chain->truncated && chain->entries[chain->length - 1] != STACK_TRUNCATED_FRAME))
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const machines[] = {"x86_64", "i686", "aarch64", "x86_64"};
	AUTO_CLOSE int fd = fuzz_file(data, size);
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	struct cursor input = cursor_over(data, size);
	struct source source = {.elf_rules = elf ? elf_rules_new(elf, NULL) : NULL};
	struct machine_code code;
	const struct architecture *architecture =
		elf && machine_code_open(elf, &code)
			? code.architecture
			: architecture_find(machines[cursor_u8(&input) % 4]);
	uint64_t registers[33] = {0};
	struct sample sample = {.user_abi = PERF_SAMPLE_REGS_ABI_64, .user_registers = registers};
	struct unwinder *unwinder =
		unwinder_new(architecture, &(struct rule_source){find_rule, &source});

	if (!elf) {
		cursor_copy(&input, source.rules, sizeof(source.rules));
		cursor_copy(&input, registers, sizeof(registers));
	}
	sample.user_stack = input;
	walk(unwinder, &sample);
	for (size_t offset = 1; elf && offset < size; offset += size / ELF_WALKS + 1) {
		registers[architecture->ip_sample_bit] = offset;
		walk(unwinder, &sample);
	}
	unwinder_free(unwinder);
	elf_rules_free(source.elf_rules);
	return 0;
}
