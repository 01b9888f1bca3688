/* The times for which an answer holds. Each thing that it depends on narrows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a trace without timestamps asks for: the last state of everything. */
#define TIME_LATEST (UINT64_MAX - 1)

struct period {
	uint64_t from, until; /* `until` is the first time that is not in it */
};

#define PERIOD_ALWAYS ((struct period){0, UINT64_MAX})

static inline bool period_contains(const struct period *period, uint64_t time)
{
	return time >= period->from && time < period->until;
}

/* Keeps the side of `change` that `time` is on. */
static inline void period_split(struct period *period, uint64_t change, uint64_t time)
{
	if (change <= time && change > period->from)
		period->from = change;
	else if (change > time && change < period->until)
		period->until = change;
}
