/* One kernel ring of records, mapped from a perf event. Only its session's collector touches it. */
#pragma once

#include "common/base/memory.h"
#include "common/perfdata/format.h"

struct ring {
	struct perf_event_mmap_page *control; /* NULL until mapped */
	const uint8_t *data;
	size_t data_size;    /* bytes; a power of two */
	uint64_t head, tail; /* as last fetched, and as far as read */
	uint64_t lost_ahead; /* records that have been told as lost since its last LOST record */
};

/* False with errno set. */
bool ring_map(struct ring *ring, int fd, size_t data_size) MUST_USE;
void ring_unmap(struct ring *ring);

/* Learns how far the kernel has written. */
static inline void ring_fetch(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

/* Gives the kernel back the room of what has been read. */
static inline void ring_release(struct ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

static inline size_t ring_unread(const struct ring *ring)
{
	return ring->head - ring->tail;
}

/* Whether the kernel may have lacked room for a record, while the ring held this many bytes. */
static inline bool ring_is_nearly_full(const struct ring *ring, uint64_t bytes)
{
	return bytes && bytes + RECORD_SIZE_MAX > ring->data_size;
}

/* A word of the next record. Records are aligned, so a word never wraps. */
static inline const void *ring_word(const struct ring *ring, size_t offset)
{
	return ring->data + ((ring->tail + offset) & (ring->data_size - 1));
}

/* The next record, whole: in place, or in `scratch` (of 64K) when it wraps. */
static inline const struct perf_event_header *ring_record(const struct ring *ring, void *scratch)
{
	const struct perf_event_header *record = ring_word(ring, 0);
	size_t before_end = (size_t)(ring->data + ring->data_size - (const uint8_t *)record);

	if (record->size <= before_end)
		return record;
	memcpy(scratch, record, before_end);
	memcpy((char *)scratch + before_end, ring->data, record->size - before_end);
	return scratch;
}
