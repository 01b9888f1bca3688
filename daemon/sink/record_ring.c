#include "daemon/sink/record_ring.h"

#include "common/base/units.h"

#include <sys/mman.h>

struct error *record_ring_init(struct record_ring *ring, size_t capacity)
{
	void *memory =
		mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return error_hint(
			error_errno("Can't get %s for the ring", size_format(capacity).text),
			"Lower --ring-size.");
	*ring = (struct record_ring){.memory = memory, .capacity = capacity};
	return NULL;
}

void record_ring_clear(struct record_ring *ring)
{
	munmap(ring->memory, ring->capacity);
}

bool record_ring_push(struct record_ring *ring, const struct perf_event_header *record)
{
	size_t size = record->size;

	if (!ring->wrap && size > ring->capacity - ring->next) {
		if (size > ring->oldest)
			return false;
		ring->wrap = ring->next;
		ring->next = 0;
	}
	if (ring->wrap && size > ring->oldest - ring->next)
		return false;
	memcpy(ring->memory + ring->next, record, size);
	ring->next += size;
	return true;
}

void record_ring_pop(struct record_ring *ring)
{
	ring->oldest += ((const struct perf_event_header *)(ring->memory + ring->oldest))->size;
	if (ring->oldest == ring->wrap)
		ring->oldest = ring->wrap = 0;
	else if (!ring->wrap && ring->oldest == ring->next)
		ring->oldest = ring->next = 0;
}

const struct perf_event_header *record_ring_oldest(const struct record_ring *ring)
{
	return ring->wrap || ring->oldest < ring->next ? (const void *)(ring->memory + ring->oldest)
						       : NULL;
}

const struct perf_event_header *record_ring_after(const struct record_ring *ring,
						  const struct perf_event_header *record)
{
	size_t offset = (size_t)((const char *)record - ring->memory) + record->size;

	if (offset == ring->wrap)
		offset = 0;
	return offset == ring->next ? NULL : (const void *)(ring->memory + offset);
}
