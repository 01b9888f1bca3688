/* What a timeline shows beside the calls: triggers, gaps, and how much was lost. */
#pragma once

#include "client/recording/summary.h"
#include "client/views/timeline/timeline.h"

/* Once the recording has been read. */
void timeline_add_notes(struct timeline *timeline, const struct recording_summary *summary,
			bool traced);
