/* Feeds a profile with a recording's samples. */
#pragma once

#include "client/profile/filter.h"
#include "client/profile/profile.h"

/* Adds a meter for each selected event, so that the measures are known before anything is read. */
void sample_feeder_add_meters(struct profile *profile, struct recording *recording);
/*
 * Reads all of the recording, which has that filter. With `leaf_only`, the callers are left out.
 * `trusted` is as for sums_read: if it is lowered, the profile is of no use.
 */
struct error *sample_feeder_read(struct profile *profile, struct recording *recording,
				 struct filter *filter, bool leaf_only, size_t *trusted) MUST_USE;
