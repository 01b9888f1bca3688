/* The rows of one push, for each table. */
#pragma once

#include "client/fleet/schema.h"
#include "common/base/flat_map.h"

/* All zeros, with the first two, is empty. */
struct batch {
	uint16_t day; /* since 1970 */
	uint64_t push;
	struct buffer rows[TABLE_COUNT];
	size_t counts[TABLE_COUNT];
	struct flat_map ids; /* of its locations and its stacks */
};

static inline void batch_clear(struct batch *batch)
{
	for (enum fleet_table table = 0; table < TABLE_COUNT; table++)
		buffer_clear(&batch->rows[table]);
	flat_map_clear(&batch->ids);
}

/* Writes the columns that each table starts with, and gives where the others go. */
static inline struct buffer *batch_begin_row(struct batch *batch, enum fleet_table table)
{
	struct buffer *out = &batch->rows[table];

	batch->counts[table]++;
	buffer_add(out, &batch->day, sizeof(batch->day));
	buffer_add_u64(out, batch->push);
	return out;
}
