/* Reads the instructions of an x86 ELF file. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/rule.h"

#include <Zydis/Zydis.h>
#include <libelf.h>

struct x86_code {
	const struct architecture *architecture;
	struct cursor file;
	ZydisDecoder decoder;
};

struct x86_instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t next;	 /* the file offset after it */
	bool direct;	 /* it is a jump or a call with a target of its own */
	uint64_t target; /* a file offset, if the target is in the same segment */
};

/* False for a file of another architecture. */
bool x86_code_open(Elf *elf, struct x86_code *ret);
/* For 64-bit code that is in no file. */
struct x86_code x86_code_over(struct cursor bytes);
bool x86_decode(const struct x86_code *code, uint64_t offset, struct x86_instruction *ret);
/* The DWARF number of a general register or of a part of one, else -1. */
int x86_register_number(const struct x86_code *code, ZydisRegister name);
int x86_operand_register(const struct x86_code *code, const ZydisDecodedOperand *operand);
/* Whether compilers put it where the code must never arrive. */
bool x86_is_trap(const struct x86_instruction *instruction);
