/* What a report says before its rows: when, how much, and what was lost or cut. */
#pragma once

#include "client/recording/recording.h"

/* Both are for a recording that has been read. The text ends with an empty line. */
void overview_print(const struct recording *recording);
void overview_add_json(const struct recording *recording, struct json_object *report);

/* The same for a decoded trace, which has a span of its own. `trace` is a line about it, or NULL.
 */
void overview_print_summary(const char *title, const struct recording_summary *summary,
			    const char *trace);
void overview_add_summary(const struct recording_summary *summary, struct json_object *report);
