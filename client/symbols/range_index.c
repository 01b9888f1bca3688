#include "client/symbols/range_index.h"

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
	if (start < end)
		VECTOR_PUSH(&index->ranges, (struct indexed_range){start, end, value, 0});
}

static int compare_ranges(const void *left, const void *right)
{
	const struct indexed_range *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->end != b->end)
		return a->end > b->end ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

/* From `position`, which counts from 1, outwards to a range that ends after the address. */
static uint32_t reach(const struct indexed_range *ranges, uint32_t position, uint64_t address)
{
	while (position && ranges[position - 1].end <= address)
		position = ranges[position - 1].outer;
	return position;
}

void range_index_finish(struct range_index *index)
{
	struct indexed_range *ranges = index->ranges.items;

	for (size_t i = 1; i < index->ranges.count; i++)
		if (compare_ranges(&ranges[i - 1], &ranges[i]) > 0) {
			VECTOR_SORT(&index->ranges, compare_ranges);
			break;
		}
	for (uint32_t i = 0; i < index->ranges.count; i++)
		ranges[i].outer = reach(ranges, i, ranges[i].start);
}

void range_index_clear(struct range_index *index)
{
	VECTOR_CLEAR(&index->ranges);
}

static const struct indexed_range *find_from(const struct range_index *index, uint32_t position,
					     uint64_t address)
{
	position = reach(index->ranges.items, position, address);
	return position ? &index->ranges.items[position - 1] : NULL;
}

const struct indexed_range *range_index_find(const struct range_index *index, uint64_t address)
{
	size_t low = 0, high = index->ranges.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (index->ranges.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return find_from(index, (uint32_t)low, address);
}

const struct indexed_range *range_index_next(const struct range_index *index,
					     const struct indexed_range *range, uint64_t address)
{
	return find_from(index, range->outer, address);
}
