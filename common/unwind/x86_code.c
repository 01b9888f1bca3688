#include "common/unwind/x86_code.h"

struct machine_code x86_code_over(struct cursor bytes)
{
	return (struct machine_code){architecture_of_elf(EM_X86_64), bytes};
}

bool x86_decode(const struct machine_code *code, uint64_t offset, struct x86_instruction *ret)
{
	struct cursor bytes = code->file;
	ZydisDecoder decoder;

	if (code->architecture->word_size == 8)
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else
		ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	cursor_bytes(&bytes, offset);
	if (!bytes.left || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.at, bytes.left,
								&ret->info, ret->operands)))
		return false;
	ret->next = offset + ret->info.length;
	ret->direct = ret->info.raw.imm[0].is_relative;
	ret->target = ret->next + (uint64_t)ret->info.raw.imm[0].value.s;
	return true;
}

int x86_register_number(const struct machine_code *code, ZydisRegister name)
{
	/* The instruction set's order is ax cx dx bx sp bp si di, as in 32-bit DWARF. */
	static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
	int index = (int)ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
		    ZYDIS_REGISTER_RAX;

	if (index < 0 || index >= (int)sizeof(numbers))
		return -1;
	return code->architecture->word_size == 8 ? numbers[index] : index;
}

int x86_operand_register(const struct machine_code *code, const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER
		       ? x86_register_number(code, operand->reg.value)
		       : -1;
}

bool x86_is_trap(const struct x86_instruction *instruction)
{
	ZydisMnemonic mnemonic = instruction->info.mnemonic;

	return mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_INT3 ||
	       mnemonic == ZYDIS_MNEMONIC_UD1 || mnemonic == ZYDIS_MNEMONIC_UD2;
}
