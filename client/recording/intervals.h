/* Sets of stretches of time, on any one clock. */
#pragma once

#include "common/base/memory.h"

/* Both ends belong to it. */
struct interval {
	uint64_t from, to;
};

/* All zeros is empty. Call intervals_merge between adding to it and asking of it. */
struct intervals {
	struct interval *items;
	size_t count, capacity;
};

void intervals_clear(struct intervals *set);
/* Does nothing if `from` is after `to`. */
void intervals_add(struct intervals *set, uint64_t from, uint64_t to);
/* Adds what `holes` leaves of that stretch. */
void intervals_add_outside(struct intervals *set, struct interval stretch,
			   const struct intervals *holes);
/* Sorts them, and joins those that touch. */
void intervals_merge(struct intervals *set);

/* The first that does not end before the time; `count` if there is none. */
static inline size_t intervals_search(const struct intervals *set, uint64_t time)
{
	size_t low = 0;

	for (size_t high = set->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (set->items[middle].to < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Whether one of them holds all of that stretch. */
static inline bool intervals_cover(const struct intervals *set, uint64_t from, uint64_t to)
{
	size_t at = intervals_search(set, to);

	return at < set->count && set->items[at].from <= from;
}

/* What a stretch shares with the set. */
struct overlap {
	bool any;
	uint64_t from, to; /* its first and last time */
	uint64_t length;
};

static inline struct overlap intervals_overlap(const struct intervals *set, uint64_t from,
					       uint64_t to)
{
	struct overlap overlap = {0};

	for (size_t at = intervals_search(set, from); at < set->count && set->items[at].from <= to;
	     at++) {
		uint64_t start = MAX(from, set->items[at].from), end = MIN(to, set->items[at].to);

		overlap = (struct overlap){true, overlap.any ? overlap.from : start, end,
					   overlap.length + (end - start)};
	}
	return overlap;
}
