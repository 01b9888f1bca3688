/* Counts what the store takes of the disk, and decides what more it may. Any thread may call. */
#pragma once

#include "common/binaries/store.h"

#include <errno.h>

/* The number of the error for something that does not fit. */
#define STORE_FULL EFBIG

struct store_limits {
	uint64_t size;	   /* store-size */
	uint64_t share;	   /* what the recordings leave of max-size */
	uint64_t min_free; /* of the file system */
};

struct store_budget;

/* It has no limits but the disk's until it is given some. */
struct store_budget *store_budget_new(struct store *store);
void store_budget_free(struct store_budget *budget);
void store_budget_set_limits(struct store_budget *budget, const struct store_limits *limits);

/* With what is reserved. It does not touch the disk. */
uint64_t store_budget_used(struct store_budget *budget);
/* Lists the store, and corrects the count by that unless an entry changes meanwhile. */
struct error *store_budget_recount(struct store_budget *budget, struct store_entries *out) MUST_USE;

/* One change to an entry, which nobody else changes meanwhile. */
struct store_change {
	struct store_budget *budget;
	struct store *store;
	struct build_id id;
	uint64_t size_before, reserved;
};

struct store_change store_change_begin(struct store_budget *budget, const struct build_id *id);
/* Counts what has come of it, and gives back what it has reserved. */
void store_change_end(struct store_change *change);

/* The most that could be reserved now. */
uint64_t store_change_room(const struct store_change *change);
/* Sets room aside for the change to write to. The error names the limit that is in the way. */
struct error *store_change_reserve(struct store_change *change, uint64_t bytes) MUST_USE;
/* The error for something that is known to be larger than the room. */
struct error *store_change_refuse(const struct store_change *change) ERROR_RESULT;
/* store_add_bytes, within the budget. */
struct error *store_change_add(struct store_change *change, enum store_item item, const void *data,
			       size_t size) MUST_USE;
