#include "client/trace/coresight/sync_point.h"

#define SPAN_SIZE 256

size_t coresight_next_async(const void *bytes, size_t size, size_t from)
{
	static const uint8_t async[ASYNC_SIZE] = {[ASYNC_SIZE - 1] = 0x80};
	const char *found =
		from < size ? memmem((const char *)bytes + from, size - from, async, sizeof(async))
			    : NULL;

	return found ? (size_t)(found - (const char *)bytes) : size;
}

bool coresight_find_sync(const void *bytes, size_t size, size_t from, struct sync_span *ret)
{
	size_t start = coresight_next_async(bytes, size, from);

	*ret = (struct sync_span){start, MIN(start + SPAN_SIZE, size), start + SPAN_SIZE <= size};
	return start < size;
}
