/*
 * Lets the main thread tell a thread that is stuck from one that is busy or has nothing to do. A
 * beat is one store, so it may come with every record. All zeros is at rest.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum { HEARTBEAT_RESTING, HEARTBEAT_FRESH, HEARTBEAT_SEEN };

struct heartbeat {
	atomic_int state;
	uint64_t last_seen; /* CLOCK_MONOTONIC; the main thread's */
};

/* The thread is at work, and will soon beat again or rest. */
static inline void heartbeat_beat(struct heartbeat *heartbeat)
{
	atomic_store_explicit(&heartbeat->state, HEARTBEAT_FRESH, memory_order_relaxed);
}

/* Before a wait that may rightly take any time: for work, or for a traced program's files. */
static inline void heartbeat_rest(struct heartbeat *heartbeat)
{
	atomic_store_explicit(&heartbeat->state, HEARTBEAT_RESTING, memory_order_relaxed);
}

/* For the main thread: the time since the last call that found a beat or a rest. */
static inline uint64_t heartbeat_silence(struct heartbeat *heartbeat, uint64_t now)
{
	int state = HEARTBEAT_FRESH;

	if (atomic_compare_exchange_strong(&heartbeat->state, &state, HEARTBEAT_SEEN) ||
	    state == HEARTBEAT_RESTING)
		heartbeat->last_seen = now;
	return now - heartbeat->last_seen;
}
