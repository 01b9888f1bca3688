/*
 * Maglev's code has no table of positions. Each of its calls and checks can deoptimise, though,
 * and so has a translation: a description of the interpreter's frames that it stands for.
 */
#pragma once

#include "daemon/runtimes/v8/cache.h"
#include "daemon/runtimes/v8/heap.h"

/*
 * Replaces the positions and inlinings of code that has its function and instructions, or leaves
 * it alone if its tables are not Maglev's. Between two calls or checks, a position is in the
 * innermost call that holds both.
 */
void v8_maglev_read(struct v8_cache *cache, const struct v8_heap *heap, uint64_t deopt_data,
		    struct v8_code *code);
