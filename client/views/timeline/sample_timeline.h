/*
 * Samples on a timeline. A frame that stays on a thread's stack from one sample to the next makes
 * one span. Events that do not come at a steady rate, such as tracepoints, are marks.
 */
#pragma once

#include "client/recording/recording.h"
#include "client/views/timeline/timeline.h"

/* Reads all of the recording. */
struct error *sample_timeline_write(struct recording *recording, struct timeline *timeline)
	MUST_USE;
