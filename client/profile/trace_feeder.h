/* Feeds a profile with what a trace shows: exact times, instructions and calls. */
#pragma once

#include "client/profile/filter.h"
#include "client/profile/profile.h"
#include "client/trace/flow.h"

void trace_feeder_add_meters(struct profile *profile);
/*
 * Reads all of the flow. A profile of FRAMES_ADDRESSES gets each instruction, without its callers;
 * any other gets stacks of functions, which are cut to `depth_max` frames unless that is 0.
 */
struct error *trace_feeder_read(struct profile *profile, struct flow *flow, struct filter *filter,
				size_t depth_max) MUST_USE;

/* What a run's labels are read from. */
struct label_subject trace_label_subject(struct flow *flow, const struct run *run);
