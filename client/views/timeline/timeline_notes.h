/* What a timeline shows beside the calls: triggers, gaps, and how much was lost. */
#pragma once

#include "client/views/timeline/timeline.h"
#include "client/views/export/weighted_profile.h"

/* Once the source has been read. It needs no profile. */
void timeline_add_notes(struct timeline *timeline, const struct weighted_profile *source);
