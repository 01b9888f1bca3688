/* What a report says before its rows: when, how much, and what was lost or cut. */
#pragma once

#include "client/recording/recording.h"

/* Both are for a recording that has been read. The text ends with an empty line. */
void overview_print(const struct recording *recording);
void overview_add_json(const struct recording *recording, struct json_object *report);
