/*
 * Makes the digest that the cache keeps, while a file is played. Its groups are as large as the
 * grouping allows: all samples with the same labels and the same functions. That holds only while
 * the addresses mean the same, so it also notes the meaning of each.
 */
#pragma once

#include "client/digest/digest.h"
#include "client/digest/meanings.h"

struct regrouper {
	struct meanings *meanings;
	const struct planned_file *planned;
	size_t size_max;

	/* The rest starts as zeros. */
	struct buffer digest;
	struct flat_map groups;	   /* by a hash: the item's offset plus 1 */
	struct flat_map addresses; /* those that have been noted */
	uint64_t samples;
};

void regrouper_clear(struct regrouper *regrouper);

/* It has outgrown its size, and has stopped taking things in. */
static inline bool regrouper_is_full(const struct regrouper *regrouper)
{
	return regrouper->digest.size > regrouper->size_max;
}

void regrouper_add_record(struct regrouper *regrouper, const struct perfdata_record *record);
/* `sample` was made from `group`, which has its labels and its stack. */
void regrouper_add_group(struct regrouper *regrouper, const struct digest_group *group,
			 const struct perf_event_header *bytes,
			 const struct recorded_sample *sample);
/* For a locator_observer whose context is the regrouper. */
void regrouper_add_address(void *context, const struct code_address *at,
			   const struct location *location, uint64_t until);
