#include "client/recording/intervals.h"

void intervals_clear(struct intervals *set)
{
	VECTOR_CLEAR(set);
}

void intervals_add(struct intervals *set, uint64_t from, uint64_t to)
{
	if (from <= to)
		VECTOR_PUSH(set, (struct interval){from, to});
}

void intervals_add_outside(struct intervals *set, struct interval stretch,
			   const struct intervals *holes)
{
	for (size_t at = intervals_search(holes, stretch.from);
	     at < holes->count && holes->items[at].from <= stretch.to; at++) {
		const struct interval *hole = &holes->items[at];

		if (hole->from > stretch.from)
			intervals_add(set, stretch.from, hole->from - 1);
		if (hole->to >= stretch.to)
			return;
		stretch.from = hole->to + 1;
	}
	intervals_add(set, stretch.from, stretch.to);
}

static int compare_starts(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;

	return (a->from > b->from) - (a->from < b->from);
}

void intervals_merge(struct intervals *set)
{
	size_t kept = 0;

	VECTOR_SORT(set, compare_starts);
	VECTOR_EACH(each, set) {
		struct interval *last = kept ? &set->items[kept - 1] : NULL;

		if (last && (each->from <= last->to || each->from - last->to == 1))
			last->to = MAX(last->to, each->to);
		else
			set->items[kept++] = *each;
	}
	set->count = kept;
}
