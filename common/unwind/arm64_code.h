/* Reads the A64 instructions that decide where the code goes. All of them take four bytes. */
#pragma once

#include "common/unwind/machine_code.h"

#define ARM64_INSTRUCTION_SIZE 4

enum { ARM64_FP = 29, ARM64_LR = 30, ARM64_SP = 31 };

enum arm64_flow {
	ARM64_GOES_ON,
	ARM64_JUMP,
	ARM64_CONDITIONAL_JUMP,
	ARM64_CALL,
	ARM64_RETURN,
	ARM64_SYSTEM_CALL,
	ARM64_TRAP,
};

struct arm64_instruction {
	uint32_t word;
	enum arm64_flow flow;
	uint64_t next;	    /* the file offset after it */
	bool direct;	    /* it is a jump or a call with a target of its own */
	uint64_t target;    /* a file offset, if the target is in the same segment */
	uint8_t via;	    /* the register that has the target of any other, or of a return */
	bool authenticates; /* it checks the signature of that target */
};

/* False past the end of the code, and between instructions. */
bool arm64_decode(const struct machine_code *code, uint64_t offset, struct arm64_instruction *ret);

static inline uint32_t arm64_field(uint32_t word, unsigned first, unsigned width)
{
	return word >> first & ((1U << width) - 1);
}

static inline int64_t arm64_signed_field(uint32_t word, unsigned first, unsigned width)
{
	int64_t sign = 1LL << (width - 1);

	return ((int64_t)arm64_field(word, first, width) ^ sign) - sign;
}
