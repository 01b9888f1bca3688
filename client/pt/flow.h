/*
 * The Intel PT of a recording, decoded into what each thread ran. A flow goes through the
 * recording a file at a time, so it takes the place of recording_next, and is read once.
 */
#pragma once

#include "client/recording/recording.h"

struct flow;

struct flow_summary {
	uint64_t instructions;		/* that passed the filters */
	uint64_t errors;		/* all of them, whatever the filters */
	uint64_t samples;		/* of other events, that passed the filters */
	uint64_t first_time, last_time; /* of the selected instructions; 0 without timestamps */
	uint64_t first_wall;		/* 0 when unknown */
};

/* Whether it has Intel PT, and --event, if given, selects that. */
bool flow_is_selected(const struct recording *recording);

/* The recording outlives the flow, and the flow outlives whatever is built from it. */
struct flow *flow_new(struct recording *recording);
void flow_free(struct flow *flow);
DEFINE_CLEANUP(struct flow, flow_free)

/* Complete once the flow has been read. */
const struct flow_summary *flow_summary(const struct flow *flow);
/* Logs the number of decode errors, if there were any, by cause. */
void flow_print_notes(const struct flow *flow);
