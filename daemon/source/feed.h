/* Moves what a session's tap has recorded into its sink, in the form that files have. */
#pragma once

#include "daemon/source/roster.h"
#include "daemon/source/stack_tops.h"
#include "daemon/source/tap.h"

struct feed {
	struct tap *tap;   /* borrowed */
	struct sink *sink; /* borrowed */
	struct session_totals *totals;
	struct roster roster;
	struct stack_tops stack_tops;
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
};

void feed_init(struct feed *feed, struct tap *tap, struct sink *sink,
	       struct session_totals *totals);
void feed_clear(struct feed *feed);

/* Switches the sideband on, and describes what was there before it. */
void feed_begin(struct feed *feed, bool on_exec);

void feed_note_pause(struct feed *feed, bool paused);

enum round_kind {
	ROUND_ORDINARY, /* takes what the sink has room for, and leaves the rest in the rings */
	ROUND_WHOLE,	/* takes everything, and looks everywhere for losses */
	ROUND_SNAPSHOT, /* the same, and freezes and copies overwritten AUX buffers */
};

/* One pass over the rings. False when records had to wait. */
bool feed_round(struct feed *feed, enum round_kind kind);
/* Opens and describes the threads born since the last round, where events are not inherited. */
struct error *feed_follow(struct feed *feed) MUST_USE;
