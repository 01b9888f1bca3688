#include "client/profile/change.h"

#include <math.h>

/* How often two recordings of the same load may show any change at all as real. */
#define FALSE_ALARMS 0.01
#define THRESHOLD_MIN 3

/*
 * Samples are taken as a Poisson process. A side with few or none says little about its own
 * variance, so the variance is at least what the two sides' common rate would give.
 */
static bool differ(const struct comparison *comparison, const struct weight *const *weights,
		   const double *lengths, bool of_shares)
{
	double values[SIDES] = {(double)weights[BEFORE]->value, (double)weights[AFTER]->value};
	double common = (values[BEFORE] + values[AFTER]) / (lengths[BEFORE] + lengths[AFTER]);
	double seen = 0, expected = 0;

	for (int side = 0; side < SIDES; side++) {
		seen += weights[side]->variance / (lengths[side] * lengths[side]);
		expected += common * (comparison->period[side] ?: comparison->period[!side]) /
			    lengths[side];
	}
	/* A share can't stray beyond the whole, so a large one strays less. */
	return fabs(values[AFTER] / lengths[AFTER] - values[BEFORE] / lengths[BEFORE]) >
	       comparison->threshold *
		       sqrt(MAX(seen, expected) * (of_shares ? MAX(1 - common, 0) : 1));
}

struct comparison comparison_of(const struct call_tree *tree, size_t tests)
{
	const struct weight *wholes[SIDES] = {tree->columns[BEFORE].total,
					      tree->columns[AFTER].total};
	struct comparison comparison = {.has_rates = true, .threshold = THRESHOLD_MIN};

	for (int side = 0; side < SIDES; side++)
		comparison.has_rates &= tree->columns[side].scale.profile->summary.recorded_ns > 0;
	for (int side = 0; side < SIDES; side++) {
		const struct weight *whole = wholes[side];
		uint64_t recorded = tree->columns[side].scale.profile->summary.recorded_ns;

		comparison.whole[side] = MAX((double)whole->value, 1);
		comparison.length[side] =
			comparison.has_rates ? (double)recorded / NS_PER_S : comparison.whole[side];
		comparison.period[side] = whole->value ? whole->variance / (double)whole->value : 0;
	}
	/* The more rows there are, the further one of them strays by chance. */
	while (erfc(comparison.threshold / M_SQRT2) * (double)tests > FALSE_ALARMS)
		comparison.threshold += 0.05;
	comparison.steady = !differ(&comparison, wholes, comparison.length, false);
	return comparison;
}

/*
 * While the whole stays the same, a share tells more than a rate. It counts only if the rate has
 * moved with it: the share of an untouched function falls when another one grows.
 */
struct change change_of(const struct comparison *comparison, const struct weight *before,
			const struct weight *after)
{
	const struct weight *weights[SIDES] = {before, after};
	struct change change;
	double shares[SIDES];

	for (int side = 0; side < SIDES; side++) {
		change.rate[side] = (double)weights[side]->value / comparison->length[side];
		shares[side] = (double)weights[side]->value / comparison->whole[side];
	}

	double implied = (shares[AFTER] - shares[BEFORE]) * comparison->whole[BEFORE] /
			 comparison->length[BEFORE];
	bool follows_share = implied && (change.rate[AFTER] - change.rate[BEFORE]) / implied > 0.5;

	change.noise = !differ(comparison, weights, comparison->length, false) &&
		       !(comparison->steady && follows_share &&
			 differ(comparison, weights, comparison->whole, true));
	return change;
}
