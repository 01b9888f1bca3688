/* Turns the time stamps of JIT files into the times that records have. All zeros knows nothing. */
#pragma once

#include "client/symbols/symbol_types.h"

struct jit_clock {
	bool monotonic; /* record times are CLOCK_MONOTONIC already */
	struct time_conversion conversion;
	VECTOR(struct clock_pair) pairs; /* sorted */
	uint64_t revision; /* 0 at first; grows whenever a stamp may turn into another time */
};

void jit_clock_add_origin(struct jit_clock *clock, const struct symbol_origin *origin);
void jit_clock_clear(struct jit_clock *clock);

/* `counter`: the stamp is the CPU's counter, not CLOCK_MONOTONIC. */
bool jit_clock_knows(const struct jit_clock *clock, bool counter);
/* A stamp that it does not know how to turn stays as it is. */
uint64_t jit_clock_time(const struct jit_clock *clock, uint64_t stamp, bool counter);
