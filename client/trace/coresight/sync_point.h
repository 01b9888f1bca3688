/* The alignment packet, after which a trace unit says again where it is. */
#pragma once

#include "client/trace/decoder.h"

#define ASYNC_SIZE 12

/* The offset of the first that starts at `from` or later, or `size`. */
size_t coresight_next_async(const void *bytes, size_t size, size_t from);
/* The span takes in some trace too, which shows where the last branch before it went. */
bool coresight_find_sync(const void *bytes, size_t size, size_t from, struct sync_span *ret);
