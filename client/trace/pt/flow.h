/*
 * The Intel PT of a recording, decoded into what each thread ran. A flow goes through the
 * recording a file at a time, so it takes the place of recording_next, and is read once.
 */
#pragma once

#include "client/trace/pt/merge.h"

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

/* Gives every step, selected or not, in order of time. A run is selected whole or not at all. */
struct error *flow_read(struct flow *flow, enum step_detail detail,
			void (*visit)(void *context, const struct run *run), void *context)
	MUST_USE;
/* For a view that writes to the terminal as it reads. */
void flow_hide_progress(struct flow *flow);

/* Never empty: ":TID" when unknown, as perf has it. One pointer for each distinct name. */
const char *flow_task_name(struct flow *flow, const struct traced_task *task);

struct recording *flow_recording(const struct flow *flow);
/* The decoding threads, which a view may share from within `visit`. */
struct pool *flow_pool(const struct flow *flow);

/* Complete once the flow has been read. */
const struct flow_summary *flow_summary(const struct flow *flow);
/* Logs the number of decode errors, if there were any, by cause. */
void flow_print_notes(const struct flow *flow);
