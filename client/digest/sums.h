/*
 * Reads a recording for a reader that adds its samples up, one file after another, each in the
 * cheapest way that gives the same sums: by its totals, by its digest in the cache, or by its
 * records. Other threads open and condense the files whose turn is about to come.
 */
#pragma once

#include "client/digest/grouping.h"
#include "client/recording/recording.h"

/*
 * The cache is believed for the first `*trusted` files. If a digest turns out to be out of date,
 * some wrong sums may have been added already. It then stops and lowers *trusted, and the caller
 * must start again with a new recording.
 */
struct error *sums_read(struct recording *recording, const struct grouping *grouping,
			size_t *trusted) MUST_USE;
