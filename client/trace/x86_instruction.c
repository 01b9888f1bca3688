#include "client/trace/x86_instruction.h"

#include "common/base/memory.h"

#include <Zydis/Zydis.h>

enum { OPCODE_MOV_TO_CR = 0x22, OPCODE_EVEX = 0x62, OPCODE_VEX3 = 0xc4, MAP_WITH_IMMEDIATE = 3 };

/* Kernels use these on recent CPUs, and Zydis 4.0 does not know them. */
static const struct {
	const char *opcode;
	uint8_t size;
	bool has_operand;
	uint8_t effect;
} newer[] = {
	{"\xf2\x0f\x01\xca", 4, false, BLOCK_FAR_RETURN}, /* erets */
	{"\xf3\x0f\x01\xca", 4, false, BLOCK_FAR_RETURN}, /* eretu */
	{"\x0f\x01\xc6", 3, false, BLOCK_CONTINUES},	  /* wrmsrns */
	{"\xf2\x0f\x00", 3, true, BLOCK_CONTINUES},	  /* lkgs */
};

static enum block_end effect_of(const ZydisDecodedInstruction *instruction)
{
	bool far = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	bool direct = instruction->raw.imm[0].is_relative;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return far ? BLOCK_FAR_JUMP : direct ? BLOCK_JUMP : BLOCK_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return far ? BLOCK_FAR_CALL : direct ? BLOCK_CALL : BLOCK_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
		return far ? BLOCK_FAR_RETURN : BLOCK_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_VMCALL:
		return BLOCK_FAR_CALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		return BLOCK_FAR_RETURN;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return BLOCK_VM_ENTRY;
	case ZYDIS_MNEMONIC_MOV:
		return instruction->opcode_map == ZYDIS_OPCODE_MAP_0F &&
				       instruction->opcode == OPCODE_MOV_TO_CR &&
				       instruction->raw.modrm.reg == 3
			       ? BLOCK_WRITES_CR3
			       : BLOCK_CONTINUES;
	case ZYDIS_MNEMONIC_PTWRITE:
		return BLOCK_PTWRITE;
	/* Zydis counts these as conditional branches, but they have no TNT bit. */
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_XEND:
		return BLOCK_CONTINUES;
	default:
		return instruction->meta.category == ZYDIS_CATEGORY_COND_BR ? BLOCK_CONDITIONAL
									    : BLOCK_CONTINUES;
	}
}

static void decoder_init(ZydisDecoder *decoder, uint8_t bits)
{
	if (bits == 64)
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (bits == 32)
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16);
}

/* Of a ModRM byte and what it brings. A long NOP takes any operand, so Zydis can measure it. */
static size_t operand_size(const ZydisDecoder *decoder, const uint8_t *bytes, size_t size)
{
	uint8_t nop[ZYDIS_MAX_INSTRUCTION_LENGTH] = {0x0f, 0x1f};
	ZydisDecodedInstruction decoded;

	memcpy(nop + 2, bytes, MIN(size, sizeof(nop) - 2));
	ZydisDecoderDecodeInstruction(decoder, NULL, nop, sizeof(nop), &decoded);
	return decoded.length - 2U;
}

/* Vector instructions never branch, and the prefix of an unknown one still tells its size. */
static size_t vector_size(const ZydisDecoder *decoder, const uint8_t *bytes, size_t size)
{
	size_t head = bytes[0] == OPCODE_VEX3 ? 4 : bytes[0] == OPCODE_EVEX ? 5 : 0;
	unsigned map = head && size > head ? bytes[1] & (head == 4 ? 31U : 7U) : 0;

	if (map != 2 && map != MAP_WITH_IMMEDIATE && map != 5 && map != 6)
		return 0;
	return head + operand_size(decoder, bytes + head, size - head) +
	       (map == MAP_WITH_IMMEDIATE);
}

static struct instruction decode_newer(const ZydisDecoder *decoder, const uint8_t *bytes,
				       size_t size)
{
	size_t found = vector_size(decoder, bytes, size);
	uint8_t effect = BLOCK_CONTINUES;

	for (size_t i = 0; i < ARRAY_SIZE(newer); i++) {
		if (size < newer[i].size || memcmp(bytes, newer[i].opcode, newer[i].size) != 0)
			continue;
		found = newer[i].size;
		effect = newer[i].effect;
		if (newer[i].has_operand)
			found += operand_size(decoder, bytes + found, size - found);
	}
	if (!found || found > size)
		return (struct instruction){.effect = found ? BLOCK_MISSING : BLOCK_INVALID};
	return (struct instruction){.size = (uint8_t)found, .effect = effect};
}

struct instruction x86_instruction_decode(const uint8_t *bytes, size_t size, uint8_t bits)
{
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	decoder_init(&decoder, bits);

	ZyanStatus status = ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &decoded);

	if (ZYAN_SUCCESS(status))
		return (struct instruction){decoded.length, effect_of(&decoded),
					    (int32_t)decoded.raw.imm[0].value.s};
	if (status == ZYDIS_STATUS_NO_MORE_DATA)
		return (struct instruction){.effect = BLOCK_MISSING};
	return bits == 64 ? decode_newer(&decoder, bytes, size)
			  : (struct instruction){.effect = BLOCK_INVALID};
}
