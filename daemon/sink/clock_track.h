/* Following the clocks with as few pairs as possible: one for each time that they drift apart. */
#pragma once

#include "common/base/units.h"
#include "common/perfdata/clock.h"

/* JIT code is found by monotonic time, so that clock is followed closely. */
#define MONOTONIC_DRIFT_MAX (100 * (int64_t)NS_PER_US)
#define WALL_DRIFT_MAX ((int64_t)NS_PER_MS)

/* The pair for an earlier or later time, if the clocks keep step. */
static inline struct clock_pair clock_pair_at(const struct clock_pair *pair, uint64_t time)
{
	uint64_t step = time - pair->time;

	return (struct clock_pair){time, pair->monotonic + step, pair->wall + step};
}

static inline bool clock_pair_drifted(const struct clock_pair *last, const struct clock_pair *now)
{
	struct clock_pair expected = clock_pair_at(last, now->time);

	return llabs((int64_t)(now->monotonic - expected.monotonic)) > MONOTONIC_DRIFT_MAX ||
	       llabs((int64_t)(now->wall - expected.wall)) > WALL_DRIFT_MAX;
}
