/* All that a sum needs to know of some samples. Files hold it as it is here. */
#pragma once

#include "common/base/memory.h"

#define PERIODS_DIFFER UINT64_MAX

struct tally {
	uint64_t count;
	uint64_t weightless; /* those whose period is 0 */
	uint64_t sum;	     /* of the periods */
	uint64_t period;     /* of each, or PERIODS_DIFFER */
	double variance;     /* of the sum, through sampling: the sum of the periods' squares */
	uint64_t from, to;   /* the first and the last time that they cover, as in records */
};

static inline struct tally tally_of_sample(uint64_t time, uint64_t period)
{
	return (struct tally){1,    !period, period, period, (double)period * (double)period,
			      time, time};
}

/* A wait was timed, not sampled, so it has no variance. */
static inline struct tally tally_of_wait(uint64_t from, uint64_t to, uint64_t length)
{
	return (struct tally){1, 0, length, PERIODS_DIFFER, 0, from, to};
}

/* False, with nothing added, if the sum would be too large. */
static inline bool tally_add(struct tally *whole, const struct tally *part)
{
	if (whole->sum + part->sum < part->sum)
		return false;
	whole->count += part->count;
	whole->weightless += part->weightless;
	whole->sum += part->sum;
	whole->period = whole->period == part->period ? part->period : PERIODS_DIFFER;
	whole->variance += part->variance;
	whole->from = MIN(whole->from, part->from);
	whole->to = MAX(whole->to, part->to);
	return true;
}
