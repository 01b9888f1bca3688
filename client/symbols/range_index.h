/* Address ranges that may nest or overlap: filled, sorted once, then searched. All zeros is empty.
 */
#pragma once

#include "common/base/memory.h"

struct indexed_range {
	uint64_t start, end;
	uint32_t value;
	uint32_t outer; /* 1 + the index of the nearest earlier range that reaches `start`, or 0 */
};

struct range_index {
	VECTOR(struct indexed_range) ranges;
};

/* An empty range is ignored. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);
void range_index_finish(struct range_index *index);
void range_index_clear(struct range_index *index);

/* The innermost range that holds the address; of equal ones, that with the highest value. */
const struct indexed_range *range_index_find(const struct range_index *index, uint64_t address);
/* The next range outwards that holds it too, or NULL. */
const struct indexed_range *range_index_next(const struct range_index *index,
					     const struct indexed_range *range, uint64_t address);
