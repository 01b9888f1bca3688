/* Finds the JavaScript calls among a sample's native frames. */
#pragma once

#include "daemon/runtimes/v8/cache.h"
#include "daemon/runtimes/v8/heap.h"

void js_frames_add(const struct runtime_sample *sample, struct v8_cache *cache,
		   const struct v8_heap *heap);
