#include "common/unwind/exits.h"

#include "common/base/flat_map.h"
#include "common/unwind/elf_rules.h"
#include "common/unwind/x86_code.h"

#include <inttypes.h>

#define OUTLYING_INSTRUCTIONS_MAX 100000

struct search {
	struct elf_function *function;
	struct x86_code code;
	struct elf_rules *rules;
	/* Jumps out of the function with its frame in place, to a cold part that has no symbol. */
	VECTOR(uint64_t) outlying;
	struct flat_map visited;
};

static void search_clear(struct search *search)
{
	elf_rules_free(search->rules);
	VECTOR_CLEAR(&search->outlying);
	flat_map_clear(&search->visited);
}

static bool is_inside(const struct elf_function *function, uint64_t offset)
{
	return offset - function->offset < function->size ||
	       offset - function->cold_offset < function->cold_size;
}

/* Whether the stack holds more than the return address there, as far as is known. */
static bool has_frame(struct search *search, uint64_t offset)
{
	const struct architecture *architecture = search->code.architecture;
	const struct unwind_rule *rule = elf_rules_find(search->rules, rule_key(offset, true));

	return rule->kind == RULE_STEP && (rule->cfa_base != architecture->stack_pointer ||
					   rule->cfa_offset != architecture->word_size);
}

static bool tests_flags(const ZydisDecodedInstruction *info)
{
	return info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? (info->opcode & 0xf0) == 0x70
							    : (info->opcode & 0xf0) == 0x80;
}

static void examine(struct search *search, uint64_t offset,
		    const struct x86_instruction *instruction)
{
	ZydisInstructionCategory category = instruction->info.meta.category;
	struct function_exit exit = {.offset = offset, .kind = EXIT_RETURN, .target_register = -1};

	if (category == ZYDIS_CATEGORY_RET) {
		VECTOR_PUSH(&search->function->exits, exit);
		return;
	}
	if (category == ZYDIS_CATEGORY_COND_BR ? !tests_flags(&instruction->info)
					       : instruction->info.mnemonic != ZYDIS_MNEMONIC_JMP)
		return;
	if (instruction->direct && is_inside(search->function, instruction->target))
		return;
	if (has_frame(search, offset)) {
		if (instruction->direct)
			VECTOR_PUSH(&search->outlying, instruction->target);
		return;
	}
	if (category == ZYDIS_CATEGORY_COND_BR) {
		exit.kind = EXIT_CONDITIONAL_JUMP;
		exit.condition = instruction->info.opcode & 0xf;
	} else if (instruction->direct) {
		exit.kind = EXIT_TAIL_JUMP;
	} else {
		int number = x86_operand_register(&search->code, &instruction->operands[0]);

		/* Compilers put notrack on the jump of a switch, and never on a tail call. */
		if (instruction->info.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
			return;
		exit.kind = EXIT_INDIRECT_JUMP;
		if (number >= 0)
			exit.target_register =
				(int8_t)search->code.architecture->sample_bits[number];
	}
	VECTOR_PUSH(&search->function->exits, exit);
}

static struct error *search_part(struct search *search, uint64_t start, uint64_t size)
{
	struct x86_instruction instruction;

	for (uint64_t offset = start; offset - start < size; offset = instruction.next) {
		if (!x86_decode(&search->code, offset, &instruction))
			return error_new(ERROR_UNSUPPORTED,
					 "Can't find the function's exits: there is no instruction "
					 "at offset 0x%" PRIx64 ".",
					 offset);
		examine(search, offset, &instruction);
	}
	return NULL;
}

static void search_outlying(struct search *search, uint64_t offset)
{
	struct x86_instruction instruction;

	while (!is_inside(search->function, offset) && !flat_map_get(&search->visited, offset) &&
	       search->visited.count < OUTLYING_INSTRUCTIONS_MAX &&
	       x86_decode(&search->code, offset, &instruction)) {
		ZydisInstructionCategory category = instruction.info.meta.category;

		flat_map_put(&search->visited, offset, 1);
		examine(search, offset, &instruction);
		if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR ||
		    instruction.info.mnemonic == ZYDIS_MNEMONIC_UD2)
			return;
		offset = instruction.next;
		/* What follows a call that never returns is another function. */
		if (category == ZYDIS_CATEGORY_CALL && !has_frame(search, offset))
			return;
	}
}

static int compare_exits(const void *a, const void *b)
{
	const struct function_exit *left = a, *right = b;

	return (left->offset > right->offset) - (left->offset < right->offset);
}

struct error *function_find_exits(Elf *elf, Elf *debug, struct elf_function *function)
{
	AUTO_CLEAR(search_clear) struct search search = {.function = function};

	if (!x86_code_open(elf, &search.code))
		return error_new(ERROR_UNSUPPORTED,
				 "Can't find the function's exits: it is not x86 code.");
	if (!function->size)
		return error_new(ERROR_UNSUPPORTED,
				 "Can't find the function's exits: its symbol has no size.");
	search.rules = elf_rules_new(elf, debug);
	TRY(search_part(&search, function->offset, function->size));
	TRY(search_part(&search, function->cold_offset, function->cold_size));
	while (search.outlying.count)
		search_outlying(&search, search.outlying.items[--search.outlying.count]);
	VECTOR_SORT(&function->exits, compare_exits);
	return NULL;
}

struct error *function_check_offset(Elf *elf, const struct elf_function *function, uint64_t offset)
{
	struct x86_instruction instruction;
	struct x86_code code;

	if (offset && offset >= function->size)
		return error_new(ERROR_INVALID_OPTION,
				 "The function is only %" PRIu64 " bytes long.", function->size);
	/* Where instructions have one size, the kernel checks. */
	if (!offset || !x86_code_open(elf, &code))
		return NULL;
	for (uint64_t at = 0; at < offset; at = instruction.next - function->offset) {
		if (!x86_decode(&code, function->offset + at, &instruction))
			return error_new(ERROR_UNSUPPORTED,
					 "Can't read the instruction at +%" PRIu64 ".", at);
		if (instruction.next - function->offset > offset)
			return error_hint(error_new(ERROR_INVALID_OPTION,
						    "+%" PRIu64
						    " is in the middle of an instruction.",
						    offset),
					  "That one starts at +%" PRIu64 ".", at);
	}
	return NULL;
}
