/*
 * An object that the collector has freed may stay intact, while what it points to makes way for
 * other objects. So what was read counts only if the function is alive afterwards.
 */
#pragma once

#include "daemon/runtimes/v8/cache.h"
#include "daemon/runtimes/v8/heap.h"

/* Looks for the isolate's list of scripts near the value of V8's root register, if need be. */
void v8_liveness_prepare(struct v8_cache *cache, const struct v8_heap *heap, uint64_t root);
/* These read the process anew. They are false for an object that has moved, too. */
bool v8_script_is_alive(const struct v8_cache *cache, const struct v8_heap *heap,
			struct v8_script *script);
bool v8_function_is_alive(const struct v8_cache *cache, const struct v8_heap *heap,
			  const struct v8_function *function);
