/* A function's name, script and positions, which all of its closures have in one shared object. */
#pragma once

#include "daemon/runtimes/v8/cache.h"
#include "daemon/runtimes/v8/heap.h"

/* Who a SharedFunctionInfo is now. False for any other object, and for one without a script. */
bool v8_shared_identify(const struct v8_heap *heap, uint64_t shared, struct v8_identity *ret);
/* Its BytecodeArray, or 0. */
uint64_t v8_shared_bytecode(const struct v8_heap *heap, uint64_t shared);
/* The BytecodeArray that an object is or stands for, or 0. */
uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t data);

/* NULL unless the function was read while it was at that address, or is still there. */
struct v8_function *v8_function_find(struct v8_cache *cache, const struct v8_heap *heap,
				     uint64_t shared, struct v8_identity identity);
/* The function that is at the address now, or NULL. */
struct v8_function *v8_function_at(struct v8_cache *cache, const struct v8_heap *heap,
				   uint64_t shared);
/* The SharedFunctionInfo that had this bytecode when it was read, or 0. */
uint64_t v8_shared_by_bytecode(const struct v8_cache *cache, const struct v8_heap *heap,
			       uint64_t bytecode);

static inline bool v8_identity_equal(struct v8_identity a, struct v8_identity b)
{
	return a.script == b.script && a.literal == b.literal;
}
