/* The stacks of a recording of either kind: samples counted, or Intel PT weighted by time. */
#pragma once

#include "client/trace/pt/flow.h"
#include "client/recording/profile.h"

/* All zeros is empty. Clear it before its recording is freed. */
struct weighted_profile {
	struct recording *recording;
	struct flow *flow; /* NULL for samples */
	struct profile *profile;
	const char *unit; /* of a stack's `samples`: "samples", "nanoseconds" or "instructions" */
};

/* Reads all of the recording. `keys` are enum profile_key bits. */
struct error *weighted_profile_read(struct recording *recording, unsigned keys,
				    struct weighted_profile *ret) MUST_USE;
void weighted_profile_clear(struct weighted_profile *weighted);

/* "1,234 samples of cpu-clock over 3s from 2026-..., 5 lost". The caller frees it. */
char *weighted_profile_describe(const struct weighted_profile *weighted);
/* When it begins, by the wall clock (0 if unknown), and how long it lasts. */
void weighted_profile_span(const struct weighted_profile *weighted, uint64_t *wall,
			   uint64_t *duration);
/* Call last: logs what was damaged, lost or missing. */
void weighted_profile_print_notes(const struct weighted_profile *weighted);

/* Whether its periods are nanoseconds. */
static inline bool event_counts_time(const struct recorded_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
		event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}
