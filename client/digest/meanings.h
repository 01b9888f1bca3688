/* What a grouping can see of a location, as a hash that is the same in every run. */
#pragma once

#include "client/digest/grouping.h"

struct meanings {
	struct symbols *symbols;
	const struct grouping *grouping;
	VECTOR(uint64_t) known;	   /* by a location's index; 0 until it is needed */
	struct flat_map functions; /* likewise, by a function's */
};

void meanings_clear(struct meanings *meanings);
uint64_t meanings_add(struct meanings *meanings, const struct location *location);

/* `index` is the location's. */
static inline uint64_t meanings_of(struct meanings *meanings, const struct location *location,
				   uint32_t index)
{
	if (index < meanings->known.count && meanings->known.items[index])
		return meanings->known.items[index];
	return meanings_add(meanings, location);
}

/* With the time `until` which an address has that location, where that matters to the file. */
uint64_t meanings_of_address(struct meanings *meanings, const struct planned_file *planned,
			     const struct location *location, uint64_t until);
