/* Reads an event set's rings as one stream, in time order, with each record once. */
#pragma once

#include "daemon/events/event_set.h"

struct ring_merge_reader {
	void *context;
	/* The record lasts until this returns. False ends the pass after this record. */
	bool (*record)(void *context, const struct planned_event *event,
		       const struct perf_event_header *record);
	/* `event` lost `count` records in this buffer's ring. */
	void (*lost)(void *context, const struct planned_event *event,
		     const struct event_buffer *buffer, uint64_t count);
	/* Records are missing just before the next one; `lost` counts them later. May be NULL. */
	void (*broken)(void *context);
};

/*
 * Delivers the records up to `horizon`, a time taken just before the call. Whatever one of them
 * depends on, such as its mapping, had reached its own ring by then. False if the reader ended it.
 */
bool ring_merge_records(struct event_set *set, uint64_t horizon,
			const struct ring_merge_reader *reader);

/* Asks the kernel for losses: in the rings that were ever nearly full, or in all of them. */
void ring_merge_losses(struct event_set *set, bool everywhere,
		       const struct ring_merge_reader *reader);
