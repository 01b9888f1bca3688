/* Feeds a profile with a recording's samples. */
#pragma once

#include "client/profile/profile.h"

/* Adds a meter for each selected event, so that the measures are known before anything is read. */
void sample_feeder_add_meters(struct profile *profile, struct recording *recording);
/* Reads all of the recording. With `leaf_only`, the callers are left out. */
struct error *sample_feeder_read(struct profile *profile, struct recording *recording,
				 bool leaf_only) MUST_USE;
