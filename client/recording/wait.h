/* A wait among a recording's samples. It is a stretch of time, of which a range may take a part. */
#pragma once

#include "client/recording/intervals.h"
#include "common/perfdata/event_kinds.h"
#include "common/perfdata/reader_info.h"
#include "common/perfdata/record.h"
#include "common/perfdata/tally.h"

struct recorded_wait {
	enum wait_state state; /* WAIT_UNKNOWN for a sample that is no wait */
	bool estimate;
	struct interval span;	       /* as in records; an instant for an estimate */
	const struct intervals *taken; /* the times of it that count */
};

bool file_has_waits(const struct perfdata_info *info);

/*
 * Cuts a wait down to the `taken` times from `earliest` on, and makes that the sample's period.
 * False if nothing is left.
 */
bool recorded_wait_clip(struct recorded_wait *ret, struct sample *sample,
			const struct intervals *taken, uint64_t earliest);

/* Of one sample, which has been cut down if it is a wait. */
static inline struct tally tally_of_clipped(const struct sample *sample,
					    const struct recorded_wait *wait)
{
	if (wait->state && !wait->estimate)
		return tally_of_wait(wait->span.from, wait->span.to, sample->period);
	return tally_of_sample(wait->state ? wait->span.to : sample->origin.time, sample->period);
}

/* "running" for WAIT_UNKNOWN. */
const char *wait_state_name(enum wait_state state);
