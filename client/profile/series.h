/* A profile's measure over time: a point for each step, split by a label or by the leaf's code. */
#pragma once

#include "client/profile/rows.h"

#define SERIES_POINTS_MAX 100000

struct series_point {
	uint64_t start; /* a steady time */
	uint64_t recorded_ns;
	amount_t value;
};

struct series_shape {
	bool split;
	const char *label; /* what it is split by; NULL for `key` */
	enum code_key key;
	size_t groups_max; /* the lighter ones beyond these become one, "[other]" */
	size_t points_max; /* steps are joined until there are no more; 0 keeps the profile's */
};

/* All zeros is empty. */
struct series {
	uint64_t step;
	VECTOR(struct series_point) points; /* from the first recorded step to the last */
	struct strings groups;		    /* heaviest first; empty unless it is split */
	struct flat_map shares;		    /* by point and group: its index in `values`, plus 1 */
	VECTOR(amount_t) values;
};

/* The shortest round step that divides a length of time into at most that many. */
uint64_t series_choose_step(uint64_t length, size_t points);

/* The profile has time buckets. More than SERIES_POINTS_MAX points are an ERROR_USAGE. */
struct error *series_build(const struct profile *profile, const struct series_shape *shape,
			   struct series *ret) MUST_USE;
void series_clear(struct series *series);

/* A group's part of a point's value. */
amount_t series_value(const struct series *series, size_t point, size_t group);
