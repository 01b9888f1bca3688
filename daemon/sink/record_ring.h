/* A queue of records in a fixed amount of memory. No record is split where it wraps. */
#pragma once

#include "common/base/error.h"

#include <linux/perf_event.h>

struct record_ring {
	char *memory; /* the system lends its pages only as they are first used */
	size_t capacity;
	size_t oldest, next; /* offsets */
	size_t wrap;	     /* where the older records end while `next` is behind them; else 0 */
};

struct error *record_ring_init(struct record_ring *ring, size_t capacity) MUST_USE;
void record_ring_clear(struct record_ring *ring);

/* False when there is no room, which there may be once the oldest record is gone. */
bool record_ring_push(struct record_ring *ring, const struct perf_event_header *record);
void record_ring_pop(struct record_ring *ring);

/* These give NULL when there is none. */
const struct perf_event_header *record_ring_oldest(const struct record_ring *ring);
const struct perf_event_header *record_ring_after(const struct record_ring *ring,
						  const struct perf_event_header *record);
