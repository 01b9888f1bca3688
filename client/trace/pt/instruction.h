/* What following a trace needs to know of one x86 instruction. */
#pragma once

#include "client/trace/pt/block_end.h"

#include <stddef.h>
#include <stdint.h>

struct instruction {
	uint8_t size;	      /* 0 with BLOCK_MISSING and BLOCK_INVALID */
	uint8_t effect;	      /* enum block_end */
	int32_t displacement; /* of a direct branch's target, from the instruction's end */
};

/* `bits` is the CPU's mode: 16, 32 or 64. */
struct instruction instruction_decode(const uint8_t *bytes, size_t size, uint8_t bits);
