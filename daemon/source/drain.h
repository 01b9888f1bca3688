/* Reads a tap's rings as one stream, in time order, with each record once. */
#pragma once

#include "daemon/source/tap.h"

struct drain_reader {
	void *context;
	/* The record lasts until this returns. False ends the pass after this record. */
	bool (*record)(void *context, const struct planned_event *event,
		       const struct perf_event_header *record);
	/* `event` lost `count` records in this channel's ring. */
	void (*lost)(void *context, const struct planned_event *event,
		     const struct channel *channel, uint64_t count);
	/* Records are missing just before the next one; `lost` counts them later. May be NULL. */
	void (*broken)(void *context);
};

/*
 * Delivers the records up to `horizon`, a time taken just before the call. Whatever one of them
 * depends on, such as its mapping, had reached its own ring by then. False if the reader ended it.
 */
bool drain_records(struct tap *tap, uint64_t horizon, const struct drain_reader *reader);

/* Asks the kernel for losses: in the rings that were ever nearly full, or in all of them. */
void drain_losses(struct tap *tap, bool everywhere, const struct drain_reader *reader);
