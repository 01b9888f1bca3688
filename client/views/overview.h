/* What a view says before its rows: when, how much, and what was lost or cut. */
#pragma once

#include "client/profile/profile.h"

/* `profile` is NULL for a view that weighs nothing. The text ends with an empty line. */
void overview_print(const struct recording_summary *summary, const struct profile *profile);
void overview_add_json(const struct recording_summary *summary, const struct profile *profile,
		       struct json_object *report);

/* "1.20s of CPU in 3s recorded (0.400 cores), 119 samples from ..., 5 lost". Free it. */
char *overview_line(const struct profile *profile);
/* "page-faults (12), cycles (3456)": the measures that would say something else. NULL for none. */
char *overview_other_measures(const struct profile *profile);
/* "cycles ran 43.0% of the time (scaled)", for each event that was multiplexed. NULL for none. */
char *overview_counters(const struct recording_summary *summary);
