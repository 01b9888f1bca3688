/* Runs x86 instructions on symbols, as far as it takes to follow a frame. */
#pragma once

#include "common/unwind/symbolic.h"
#include "common/unwind/x86_code.h"

#define X86_REGISTER_COUNT 16

/* A call is taken to return, with the registers that the ABI preserves. */
void x86_state_apply(struct symbolic_state *state, const struct machine_code *code,
		     const struct x86_instruction *instruction);

/* A bit for each register: rbx, rbp and r12 to r15; or ebx, ebp, esi and edi. */
static inline uint32_t x86_preserved(const struct machine_code *code)
{
	return code->architecture->word_size == 8 ? 0xf048U : 0xe8U;
}

static inline bool x86_is_preserved(const struct machine_code *code, unsigned number)
{
	return x86_preserved(code) >> number & 1;
}
