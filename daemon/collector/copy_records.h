/* Moves what a session's event set has recorded into its sink, in the form that files have. */
#pragma once

#include "daemon/collector/cgroup_paths.h"
#include "daemon/collector/stack_tops.h"
#include "daemon/collector/synthesize.h"
#include "daemon/events/counter_times.h"
#include "daemon/waits/waits.h"

struct record_copier {
	struct event_set *set; /* borrowed */
	struct sink *sink;     /* borrowed */
	struct waits *waits;   /* borrowed; NULL without the option */
	struct session_totals *totals;
	struct synthesizer synthesizer;
	struct cgroup_paths cgroup_paths;
	struct stack_tops stack_tops;
	struct counter_times counter_times;
	uint64_t samples_allowed; /* what is left of max-samples */
	uint64_t paused_since,
		paused_until; /* the sideband stays on, but its switches are dropped */
	bool tasks_changed;   /* a task or a mapping has come or gone; the collector resets this */
	bool throttled;	      /* the kernel has held an event back */

	/* Of the present round. */
	struct clock_pair now;
	size_t room;
	uint64_t samples;
	uint64_t last_time;

	bool sideband_lost;
	uint64_t last_distrust;
	uint64_t last_flush; /* CLOCK_MONOTONIC: when the trace was last stopped for a round */
};

void record_copier_init(struct record_copier *copier, struct event_set *set, struct sink *sink,
			struct waits *waits, struct session_totals *totals);
void record_copier_clear(struct record_copier *copier);

/* Switches the sideband on, and describes what was there before it. */
void record_copier_begin(struct record_copier *copier, bool on_exec);

/* Describes what is in a cgroup that is traced from now on. */
void record_copier_enter_cgroup(struct record_copier *copier, const struct target_cgroup *cgroup);

void record_copier_note_pause(struct record_copier *copier, bool paused);

enum round_kind {
	ROUND_ORDINARY, /* takes what the sink has room for, and leaves the rest in the rings */
	ROUND_WHOLE,	/* takes everything, settles waits, and looks everywhere for losses */
	ROUND_SNAPSHOT, /* the same, and freezes and copies overwritten AUX buffers */
};

/* One pass over the rings. False when records had to wait. */
bool copy_records(struct record_copier *copier, enum round_kind kind);
/* Opens and describes the threads born since the last round, where events are not inherited. */
struct error *record_copier_follow(struct record_copier *copier) MUST_USE;
