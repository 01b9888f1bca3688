/* Intel PT as a timeline. */
#pragma once

#include "client/trace/flow.h"
#include "client/views/timeline/timeline.h"

/* Reads the flow: a span for each call, a name for each thread and a mark for each decode error. */
struct error *flow_timeline_write(struct flow *flow, struct timeline *timeline) MUST_USE;
