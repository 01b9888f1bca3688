/*
 * Runs x86 instructions on symbols in place of numbers, as far as it takes to follow a frame:
 * each register and stack slot is told in terms of the registers at the start of the run.
 */
#pragma once

#include "common/unwind/x86_code.h"

#define X86_REGISTER_COUNT 16
#define X86_STORES_MAX 24

struct x86_value {
	uint8_t kind; /* enum place_kind */
	uint8_t base; /* a register, as it was at the start */
	int32_t offset;
};

struct x86_store {
	struct x86_value address, value;
};

struct x86_state {
	struct x86_value registers[X86_REGISTER_COUNT];
	struct x86_store stores[X86_STORES_MAX]; /* pushes, and other copies of a known value */
	uint8_t store_count;
	bool forgot_store;
};

struct x86_state x86_state_initial(void);
/* A call is taken to return, with the registers that the ABI preserves. */
void x86_state_apply(struct x86_state *state, const struct x86_code *code,
		     const struct x86_instruction *instruction);
/* The word at an address. */
struct x86_value x86_state_load(const struct x86_state *state, struct x86_value address);

bool x86_is_preserved(const struct x86_code *code, unsigned number);

static inline struct x86_value x86_value_of(unsigned number, int32_t offset)
{
	return (struct x86_value){PLACE_VALUE, (uint8_t)number, offset};
}

static inline bool x86_value_equal(struct x86_value a, struct x86_value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}
