/* Reads the instructions of an x86 ELF file. */
#pragma once

#include "common/unwind/machine_code.h"

#include <Zydis/Zydis.h>

struct x86_instruction {
	ZydisDecodedInstruction info;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	uint64_t next;	 /* the file offset after it */
	bool direct;	 /* it is a jump or a call with a target of its own */
	uint64_t target; /* a file offset, if the target is in the same segment */
};

/* For 64-bit code that is in no file. */
struct machine_code x86_code_over(struct cursor bytes);
bool x86_decode(const struct machine_code *code, uint64_t offset, struct x86_instruction *ret);
/* The DWARF number of a general register or of a part of one, else -1. */
int x86_register_number(const struct machine_code *code, ZydisRegister name);
int x86_operand_register(const struct machine_code *code, const ZydisDecodedOperand *operand);
/* Whether compilers put it where the code must never arrive. */
bool x86_is_trap(const struct x86_instruction *instruction);
