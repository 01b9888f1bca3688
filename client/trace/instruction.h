/* The instruction sets whose code a trace can follow. */
#pragma once

#include "client/trace/block_end.h"

#include <stddef.h>

/* The longest instruction of any set. */
#define INSTRUCTION_SIZE_MAX 15

enum instruction_set { ISA_X86_16, ISA_X86_32, ISA_X86_64, ISA_A64, ISA_COUNT };

/* The width of its addresses. */
static inline uint8_t isa_bits(enum instruction_set isa)
{
	return isa == ISA_X86_16 ? 16 : isa == ISA_X86_32 ? 32 : 64;
}

struct instruction instruction_decode(const uint8_t *bytes, size_t size, enum instruction_set isa);
