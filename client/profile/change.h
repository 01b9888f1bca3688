/* How a weight changed between two profiles, and whether sampling alone could explain that. */
#pragma once

#include "client/profile/call_tree.h"

enum side { BEFORE, AFTER, SIDES };

struct comparison {
	/* False when a side has no recorded time, as with one sample. Rates are then shares. */
	bool has_rates;
	double length[SIDES]; /* what a value is divided by: seconds, or the side's whole value */
	double period[SIDES]; /* what a typical sample weighs */
	double whole[SIDES];
	bool steady;	  /* the whole has not changed beyond noise */
	double threshold; /* in standard deviations */
};

struct change {
	double rate[SIDES];
	bool noise;
};

/* For a tree with a column for each side, of which `tests` weights are going to be compared. */
struct comparison comparison_of(const struct call_tree *tree, size_t tests);
struct change change_of(const struct comparison *comparison, const struct weight *before,
			const struct weight *after);
