/* Where waits come from: a BPF program, or failing that a record of every context switch. */
#pragma once

#include "daemon/events/wait_events.h"
#include "daemon/waits/ledger.h"

struct frame_reader;

struct wait_scan {
	/* The target's threads, where some of them may be waiting unseen; else NULL. */
	const struct target_threads *threads;
	bool exhaustive; /* a thread that is not among them has left the target */
	bool afresh;	 /* recording has just begun, and earlier stacks were not written */
};

/* The first member of each kind of source. Its owner sets the fields that are no functions. */
struct wait_source {
	const struct target *target;
	struct ledger *ledger;
	struct wait_policy policy;

	/* Just before a round: finds the open waits that no record has told of, with their stacks.
	 */
	struct error *(*scan)(struct wait_source *source, const struct wait_scan *scan);
	/* A record of one of its inputs, or an EXIT record, in time order. */
	void (*take)(struct wait_source *source, const struct planned_event *event,
		     const struct perf_event_header *record);
	/* After that round, which has reached `now`. Returns how many waits are open. */
	size_t (*write_open)(struct wait_source *source, uint64_t now);
	/* Records were lost just before the next one. Returns whether a scan must list all threads.
	 */
	bool (*break_off)(struct wait_source *source);
	/* Waits that were lost since the last call, other than in the rings. May be NULL. */
	uint64_t (*take_missed)(struct wait_source *source);
	void (*destroy)(struct wait_source *source);
};

/* These append the events that they need to `inputs`. */
struct error *bpf_source_open(struct frame_reader *reader, struct wait_inputs *inputs,
			      struct wait_source **ret) MUST_USE;
/* `ret_limits` says what it costs and what its waits lack. */
struct error *switch_source_open(const struct host *host, struct wait_inputs *inputs,
				 struct wait_source **ret, const char **ret_limits) MUST_USE;
