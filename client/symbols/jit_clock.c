#include "client/symbols/jit_clock.h"

static int compare_pairs(const void *left, const void *right)
{
	const struct clock_pair *a = left, *b = right;

	return (a->monotonic > b->monotonic) - (a->monotonic < b->monotonic);
}

static void add_pairs(struct jit_clock *clock, const struct symbol_origin *origin)
{
	size_t kept = 0;

	VECTOR_PUSH(&clock->pairs, origin->clocks);
	for (size_t i = 0; i < origin->later_clock_count; i++)
		VECTOR_PUSH(&clock->pairs, origin->later_clocks[i]);
	VECTOR_SORT(&clock->pairs, compare_pairs);
	VECTOR_EACH(pair, &clock->pairs)
		if (pair->monotonic > (kept ? clock->pairs.items[kept - 1].monotonic : 0))
			clock->pairs.items[kept++] = *pair;
	clock->pairs.count = kept;
}

void jit_clock_add_origin(struct jit_clock *clock, const struct symbol_origin *origin)
{
	if (origin->monotonic && clock->monotonic)
		return;
	clock->monotonic = origin->monotonic;
	clock->revision++;
	if (origin->conversion.valid)
		clock->conversion = origin->conversion;
	if (!origin->monotonic)
		add_pairs(clock, origin);
}

void jit_clock_clear(struct jit_clock *clock)
{
	VECTOR_CLEAR(&clock->pairs);
}

bool jit_clock_knows(const struct jit_clock *clock, bool counter)
{
	/* The kernel's conversion leads to its own clock, whichever one an event chose. */
	if (counter)
		return clock->conversion.valid && !clock->monotonic;
	return clock->monotonic || clock->pairs.count;
}

/* The clocks drift apart, so between two pairs the difference is interpolated. */
static uint64_t time_from_monotonic(const struct jit_clock *clock, uint64_t stamp)
{
	const struct clock_pair *before = clock->pairs.items, *last = VECTOR_LAST(&clock->pairs);
	__int128 time;

	for (size_t span = clock->pairs.count; span > 1; span -= span / 2)
		if (before[span / 2].monotonic <= stamp)
			before += span / 2;
	if (before == last || stamp < before->monotonic || before[1].time < before->time)
		time = (__int128)before->time + stamp - before->monotonic;
	else
		time = before->time + (uint64_t)((unsigned __int128)(stamp - before->monotonic) *
						 (before[1].time - before->time) /
						 (before[1].monotonic - before->monotonic));
	return time < 0 ? 0 : (uint64_t)time;
}

uint64_t jit_clock_time(const struct jit_clock *clock, uint64_t stamp, bool counter)
{
	if (!jit_clock_knows(clock, counter) || clock->monotonic)
		return stamp;
	return counter ? time_from_counter(&clock->conversion, stamp)
		       : time_from_monotonic(clock, stamp);
}
