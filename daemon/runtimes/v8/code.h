/* The machine code that V8 has compiled: whose it is, its positions, and what is inlined in it. */
#pragma once

#include "daemon/runtimes/v8/cache.h"
#include "daemon/runtimes/v8/heap.h"

struct v8_code_address {
	uint64_t pc;
	bool exact; /* it is no return address */
	/* The 8 bytes that were there at the sample, or 0. Code is freed, and its place is reused.
	 */
	uint64_t instructions;
};

/*
 * The code that holds the address, or NULL. Baseline code does not say whose it is, so it is found
 * for the first time only if it is that of `likely`, which may be NULL.
 */
const struct v8_code *v8_code_find(struct v8_cache *cache, const struct v8_heap *heap,
				   struct v8_code_address address, struct v8_function *likely);
