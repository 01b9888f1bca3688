#include "client/symbols/disassembler.h"

#include "common/base/memory.h"

#include <Zydis/Zydis.h>

struct disassembler {
	ZydisDecoder decoder;
	ZydisFormatter formatter;
};

struct disassembler *disassembler_new(unsigned bits)
{
	static const struct {
		ZydisFormatterProperty name;
		ZyanUPointer value;
	} properties[] = {
		{ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
		{ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
		{ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
		{ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
	};
	struct disassembler *disassembler = NEW(struct disassembler);

	if (bits == 16)
		ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16,
				 ZYDIS_STACK_WIDTH_16);
	else if (bits == 32)
		ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
				 ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LONG_64,
				 ZYDIS_STACK_WIDTH_64);
	ZydisFormatterInit(&disassembler->formatter, ZYDIS_FORMATTER_STYLE_ATT);
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		ZydisFormatterSetProperty(&disassembler->formatter, properties[i].name,
					  properties[i].value);
	return disassembler;
}

bool disassemble(const struct disassembler *disassembler, const uint8_t *bytes, size_t size,
		 uint64_t address, struct instruction_text *ret)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction instruction;
	ZyanU64 target = 0;

	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&disassembler->decoder, bytes, size, &instruction,
					       operands)) ||
	    ZYAN_FAILED(ZydisFormatterFormatInstruction(&disassembler->formatter, &instruction,
							operands, instruction.operand_count_visible,
							ret->text, sizeof(ret->text), address,
							NULL))) {
		*ret = (struct instruction_text){.text = "(bad)", .size = 1};
		return false;
	}
	if (instruction.operand_count && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
	    operands[0].imm.is_relative)
		ZydisCalcAbsoluteAddress(&instruction, &operands[0], address, &target);
	ret->size = instruction.length;
	ret->target = target;
	return true;
}
