/*
 * Puts the kernel's records in time order. A recorder writes each buffer's records in a run, and
 * FINISHED_ROUND after a pass over all buffers; whatever is no later than the latest time of the
 * pass before that one can then be released.
 */
#pragma once

#include "common/perfdata/reader_record.h"
#include "common/perfdata/reader_stream.h"

#define PREFETCH_DISTANCE 2 /* records */
#define PREFETCH_BYTES 320

struct queued_record {
	struct perfdata_record record;
	struct record_block *block; /* a reference */
};

/* All zeros is empty. */
struct record_order {
	VECTOR(struct queued_record) queue, scratch;
	size_t next, released; /* indexes in `queue`: the records between them can be taken */
	uint64_t latest, latest_of_last_round;
};

void record_order_clear(struct record_order *order, struct record_stream *stream);

/* Call these three only when nothing can be taken. */
static inline void record_order_add(struct record_order *order, const struct queued_record *record)
{
	record->block->references++;
	order->latest = MAX(order->latest, record->record.time);
	VECTOR_PUSH(&order->queue, *record);
}

void record_order_end_round(struct record_order *order);
/* Releases the oldest records regardless: half of them to bound memory, or all at the end. */
void record_order_release(struct record_order *order, bool all);

/* NULL when none is released. The caller gets the block's reference. */
static inline const struct queued_record *record_order_take(struct record_order *order)
{
	if (order->next >= order->released)
		return NULL;
	/* A round of a large buffer is read long before its turn, and has left the cache by then.
	 */
	if (order->next + PREFETCH_DISTANCE < order->queue.count) {
		const struct queued_record *soon =
			&order->queue.items[order->next + PREFETCH_DISTANCE];

		for (size_t at = 0; at < PREFETCH_BYTES; at += CACHE_LINE)
			__builtin_prefetch((const char *)soon->record.header + at);
	}
	return &order->queue.items[order->next++];
}
