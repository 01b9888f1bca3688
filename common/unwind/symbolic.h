/*
 * Symbols in place of numbers, for running instructions as far as it takes to follow a frame:
 * each register and stack slot is told in terms of the registers at the start of the run.
 */
#pragma once

#include "common/unwind/rule.h"

#define SYMBOLIC_STORES_MAX 24
#define SYMBOLIC_LOST ((struct symbolic_value){.kind = PLACE_LOST})

struct symbolic_value {
	uint8_t kind; /* enum place_kind */
	uint8_t base; /* a register, as it was at the start */
	int32_t offset;
};

struct symbolic_store {
	struct symbolic_value address, value;
};

struct symbolic_state {
	struct symbolic_value registers[UNWIND_REGISTER_COUNT];
	/* Saved registers, and other copies of a known value. */
	struct symbolic_store stores[SYMBOLIC_STORES_MAX];
	uint8_t store_count;
	bool forgot_store;
};

struct symbolic_state symbolic_state_initial(void);
/* The word at an address. */
struct symbolic_value symbolic_load(const struct symbolic_state *state,
				    struct symbolic_value address);
/* A function does not overwrite its own saved registers, so a `local` store matters little. */
void symbolic_store(struct symbolic_state *state, struct symbolic_value address,
		    struct symbolic_value value, bool local);
struct symbolic_value symbolic_add(struct symbolic_value value, int64_t distance);

static inline struct symbolic_value symbolic_register(unsigned number, int32_t offset)
{
	return (struct symbolic_value){PLACE_VALUE, (uint8_t)number, offset};
}

static inline bool symbolic_equal(struct symbolic_value a, struct symbolic_value b)
{
	return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

/*
 * For the state at a function's return: says in the rule, which has its CFA, where a register's
 * value has come from, unless it is as it was.
 */
void symbolic_set_place(struct unwind_rule *rule, unsigned number, struct symbolic_value value);
/* For the state since a function's start: says in the rule where it has saved these registers. */
void symbolic_set_saved_places(struct unwind_rule *rule, const struct symbolic_state *state,
			       const struct architecture *architecture, uint32_t registers);
