/* history: a series as a chart with a line for each step, or as JSON. Both go to stdout. */
#pragma once

#include "client/profile/series.h"

/* A chart has a mark for each of this many groups, and one more for the rest. */
#define CHART_GROUPS_MAX 6

void history_print_chart(const struct profile *profile, const struct series *series);
void history_print_json(const struct profile *profile, const struct series *series);
