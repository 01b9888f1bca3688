/* The combinations of label values that a profile keeps apart. Each has a number, from 0. */
#pragma once

#include "client/profile/labels.h"

/* One label's values. Value 0 is the unknown one, whose text is NULL. */
struct label_column {
	struct label_key key; /* with its own copy of the name */
	VECTOR(struct label_text *) values;
	struct label_text *by_text;
	struct flat_map by_number;
	size_t bytes;  /* of its texts */
	uint32_t last; /* the value that was asked for last */
};

/* All zeros has no labels, and so one set. */
struct label_sets {
	VECTOR(struct label_column) columns;
	VECTOR(uint32_t) values; /* for each set, one for each column */
	struct flat_map by_hash; /* a set's number plus 1 */
	struct strings titles;	 /* of the keys that are in no table */
	uint32_t count;
	uint32_t last; /* the set that was asked for last */
};

void label_sets_clear(struct label_sets *sets);
/* Before the first set. A label that is there already is not added again. */
void label_sets_add_key(struct label_sets *sets, const struct label_key *key);
/* The column of that name, or -1. */
int label_sets_column(const struct label_sets *sets, const char *name);

/* The subject's set. */
uint32_t label_sets_of(struct label_sets *sets, const struct label_subject *subject);
/* The set of these values, one for each column. NULL is the unknown one. */
uint32_t label_sets_of_texts(struct label_sets *sets, const char *const *texts);

/*
 * After the last set. Of a label with many values, those with the fewest samples become "[other]",
 * so that two sets may then be alike. `samples` has each set's.
 */
void label_sets_bound(struct label_sets *sets, const uint64_t *samples);

/* The number of a set's value within its column. */
static inline uint32_t label_sets_value(const struct label_sets *sets, uint32_t set, int column)
{
	return sets->values.items[set * sets->columns.count + (size_t)column];
}

/* That value as text, which lasts as long as the sets. NULL when it is unknown. */
const char *label_sets_text(const struct label_sets *sets, uint32_t set, int column);
