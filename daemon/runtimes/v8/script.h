/* A script's name and lines. V8 seldom has a table of the lines, so they are counted in the text.
 */
#pragma once

#include "daemon/runtimes/v8/cache.h"
#include "daemon/runtimes/v8/heap.h"

/* `address` is that of a Script. */
struct v8_script *v8_script_find(struct v8_cache *cache, const struct v8_heap *heap,
				 uint64_t address);
/* From 1. It is 0 if the text can't be read, or is so long that later calls must read on. */
uint32_t v8_script_line(struct v8_cache *cache, const struct v8_heap *heap,
			struct v8_script *script, int32_t character);
