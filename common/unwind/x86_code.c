#include "common/unwind/x86_code.h"

#include "common/base/memory.h"

#include <gelf.h>

#define STRAIGHT_BYTES_MAX 256
#define GOEXIT_SIZE 7
#define PLT_INSTRUCTIONS_MAX 8
#define PLT_RESOLVER_ARGUMENTS 2
#define PLT_PUSH_SIZE 6
#define SCAN_INSTRUCTIONS_MAX 256
#define SCAN_FRAME_MAX 0x4000

bool x86_code_open(Elf *elf, struct x86_code *ret)
{
	GElf_Ehdr header;
	size_t size;
	const char *bytes = elf_rawfile(elf, &size);

	if (!bytes || !gelf_getehdr(elf, &header) ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_386))
		return false;
	ret->architecture = architecture_of_elf(header.e_machine);
	ret->file = cursor_over(bytes, size);
	if (header.e_machine == EM_386)
		ZydisDecoderInit(&ret->decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&ret->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return true;
}

bool x86_decode(const struct x86_code *code, uint64_t offset, struct x86_instruction *ret)
{
	struct cursor bytes = code->file;

	cursor_bytes(&bytes, offset);
	if (!bytes.left ||
	    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&code->decoder, bytes.at, bytes.left, &ret->info,
						 ret->operands)))
		return false;
	ret->next = offset + ret->info.length;
	ret->direct = ret->info.raw.imm[0].is_relative;
	ret->target = ret->next + (uint64_t)ret->info.raw.imm[0].value.s;
	return true;
}

int x86_operand_register(const struct x86_code *code, const ZydisDecodedOperand *operand)
{
	/* The instruction set's order is ax cx dx bx sp bp si di, as in 32-bit DWARF. */
	static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};

	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return -1;

	ZydisRegister whole =
		ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
	int index = (int)whole - ZYDIS_REGISTER_RAX;

	if (index < 0 || index >= (int)sizeof(numbers))
		return -1;
	return code->architecture->word_size == 8 ? numbers[index] : index;
}

bool x86_runs_straight(const struct x86_code *code, uint64_t start, uint64_t offset)
{
	struct x86_instruction instruction;

	if (offset - start >= STRAIGHT_BYTES_MAX)
		return false;
	for (; x86_decode(code, start, &instruction); start = instruction.next) {
		ZydisInstructionCategory category = instruction.info.meta.category;

		if (offset < instruction.next)
			return true;
		if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR ||
		    category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_SYSTEM ||
		    category == ZYDIS_CATEGORY_INTERRUPT)
			break;
	}
	return false;
}

bool x86_is_goroutine_root(const struct x86_code *code, uint64_t offset, uint64_t size)
{
	const uint8_t nop = 0x90, call = 0xe8;
	struct cursor bytes = code->file;

	cursor_bytes(&bytes, offset);

	const uint8_t *body = size <= GOEXIT_SIZE ? cursor_bytes(&bytes, GOEXIT_SIZE) : NULL;

	return body && body[0] == nop && body[1] == call && body[GOEXIT_SIZE - 1] == nop;
}

/* The jump to the resolver follows a push from the GOT; no other jump in a PLT does. */
static bool jumps_to_resolver(const struct x86_code *code, uint64_t offset)
{
	struct x86_instruction before;

	return x86_decode(code, offset - PLT_PUSH_SIZE, &before) && before.next == offset &&
	       before.info.mnemonic == ZYDIS_MNEMONIC_PUSH &&
	       before.operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
}

bool x86_infer_plt_rule(const struct x86_code *code, uint64_t offset, struct unwind_rule *ret)
{
	const struct architecture *architecture = code->architecture;
	struct x86_instruction instruction;
	int to_push = 0;

	for (int i = 0; i < PLT_INSTRUCTIONS_MAX && x86_decode(code, offset, &instruction); i++) {
		bool jump = instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP;

		if (jump && !instruction.direct) {
			int pushed =
				(jumps_to_resolver(code, offset) ? PLT_RESOLVER_ARGUMENTS : 0) -
				to_push;

			*ret = rule_for_call(architecture, architecture->stack_pointer,
					     (pushed + 1) * architecture->word_size);
			return pushed >= 0;
		}
		to_push += instruction.info.mnemonic == ZYDIS_MNEMONIC_PUSH;
		offset = jump ? instruction.target : instruction.next;
	}
	return false;
}

/* Positions on the stack count from the stack pointer at the start of the scan. */
struct scan {
	const struct x86_code *code;
	int64_t sp;
	int64_t overwritten;	   /* the highest position that has been pushed to */
	bool stored_frame_pointer; /* so a later load only brings back what it holds now */
	struct unwind_rule rule;
};

static bool writes_register(const struct scan *scan, const struct x86_instruction *instruction,
			    int number)
{
	for (size_t i = 0; i < instruction->info.operand_count; i++)
		if ((instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    x86_operand_register(scan->code, &instruction->operands[i]) == number)
			return true;
	return false;
}

static bool is_stack_slot(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.index == ZYDIS_REGISTER_NONE &&
	       (operand->mem.base == ZYDIS_REGISTER_RSP || operand->mem.base == ZYDIS_REGISTER_ESP);
}

/* Some compilers, Go's among them, save and restore it with no push and pop. */
static void follow_frame_pointer(struct scan *scan, const struct x86_instruction *move)
{
	const struct architecture *architecture = scan->code->architecture;
	const ZydisDecodedOperand *to = &move->operands[0], *from = &move->operands[1];

	if (is_stack_slot(to) &&
	    x86_operand_register(scan->code, from) == architecture->frame_pointer)
		scan->stored_frame_pointer = true;
	if (is_stack_slot(from) && !scan->stored_frame_pointer &&
	    x86_operand_register(scan->code, to) == architecture->frame_pointer)
		rule_set_place(&scan->rule, architecture->frame_pointer, PLACE_MEMORY,
			       architecture->stack_pointer, scan->sp + from->mem.disp.value);
}

/* False if the stack pointer can't be followed through it. */
static bool scan_instruction(struct scan *scan, const struct x86_instruction *instruction)
{
	const struct architecture *architecture = scan->code->architecture;
	const ZydisDecodedOperand *source = &instruction->operands[1];
	ZydisMnemonic mnemonic = instruction->info.mnemonic;
	int destination = x86_operand_register(scan->code, &instruction->operands[0]);

	if (mnemonic == ZYDIS_MNEMONIC_MOV)
		follow_frame_pointer(scan, instruction);
	if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
		scan->sp -= architecture->word_size;
		scan->overwritten = MAX(scan->overwritten, scan->sp);
	} else if (mnemonic == ZYDIS_MNEMONIC_POP && destination != architecture->stack_pointer) {
		if (destination >= 0 && scan->sp >= 0 && scan->sp > scan->overwritten)
			rule_set_place(&scan->rule, (unsigned)destination, PLACE_MEMORY,
				       architecture->stack_pointer, scan->sp);
		scan->sp += architecture->word_size;
	} else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
		   destination == architecture->stack_pointer &&
		   source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		scan->sp +=
			mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;
	} else if (writes_register(scan, instruction, architecture->stack_pointer)) {
		return false;
	}
	return llabs(scan->sp) < SCAN_FRAME_MAX;
}

static bool sets_frame_pointer(const struct x86_code *code,
			       const struct x86_instruction *instruction)
{
	return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       x86_operand_register(code, &instruction->operands[0]) ==
		       code->architecture->frame_pointer &&
	       x86_operand_register(code, &instruction->operands[1]) ==
		       code->architecture->stack_pointer;
}

bool x86_infer_rule(const struct x86_code *code, uint64_t offset, struct unwind_rule *ret)
{
	const struct architecture *architecture = code->architecture;
	struct scan scan = {
		.code = code,
		.overwritten = INT64_MIN,
		.rule = rule_for_call(architecture, architecture->stack_pointer, 0),
	};
	struct x86_instruction instruction;

	for (int i = 0; i < SCAN_INSTRUCTIONS_MAX && x86_decode(code, offset, &instruction); i++) {
		ZydisInstructionCategory category = instruction.info.meta.category;
		bool prologue = sets_frame_pointer(code, &instruction);

		if (prologue || category == ZYDIS_CATEGORY_RET) {
			int64_t return_address = scan.sp + (prologue ? architecture->word_size : 0);

			*ret = scan.rule;
			ret->cfa_offset = (int32_t)return_address + architecture->word_size;
			return return_address >= 0 && return_address > scan.overwritten;
		}
		if (category == ZYDIS_CATEGORY_INTERRUPT || category == ZYDIS_CATEGORY_SYSTEM ||
		    instruction.info.mnemonic == ZYDIS_MNEMONIC_UD2 ||
		    (category == ZYDIS_CATEGORY_UNCOND_BR && !instruction.direct) ||
		    !scan_instruction(&scan, &instruction))
			break;
		offset = category == ZYDIS_CATEGORY_UNCOND_BR ? instruction.target
							      : instruction.next;
	}
	return false;
}
