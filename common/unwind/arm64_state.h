/* Runs A64 instructions on symbols, as far as it takes to follow a frame. */
#pragma once

#include "common/unwind/arm64_code.h"
#include "common/unwind/symbolic.h"

/* x19 to x29, which a function leaves as it found them. */
#define ARM64_PRESERVED 0x3ff80000U

/* A call is taken to return, with the registers that the ABI preserves. */
void arm64_state_apply(struct symbolic_state *state, const struct arm64_instruction *instruction);
void arm64_state_pass_call(struct symbolic_state *state);
/* Whether the instruction writes the link register to memory. */
bool arm64_stores_link_register(uint32_t word);
