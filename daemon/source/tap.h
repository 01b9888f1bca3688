/*
 * A plan's events, open on a target: every channel, kept in step with the target's threads and
 * the machine's CPUs. A session has one tap for what it records, and one for each trigger that
 * needs events. attach.c decides where to open them, and drain.c reads them.
 */
#pragma once

#include "daemon/source/anchors.h"
#include "daemon/source/channel.h"
#include "daemon/source/duplicates.h"

struct tap {
	struct event_plan *plan; /* borrowed */
	struct target *target;	 /* borrowed */
	int poll_fd;		 /* readable when a channel wants reading or a task has ended */
	VECTOR(struct channel *) channels;
	struct flat_map events_by_id;
	struct flat_map threads; /* channels by tid */
	bool following;		 /* new threads inherit nothing, and must be found */
	bool births_unknown;	 /* some may have left no FORK record */
	struct task_ids newborn; /* processes with threads that need a channel */
	bool processes_changed;	 /* since the anchors were brought up to date */
	struct anchors anchors;
	struct duplicates duplicates;
	bool overlaps; /* some thread may have an event twice */
	unsigned switched_on;
	uint32_t next_index;
	uint64_t changes; /* grows when descriptors come or go */
};

struct error *tap_new(struct event_plan *plan, struct target *target, struct tap **ret) MUST_USE;
void tap_destroy(struct tap *tap);

/* `cpu` is -1 for a thread's own channel. */
struct error *tap_open_site(struct tap *tap, int cpu, const struct site *site) MUST_USE;

/* `kinds` is made of SWITCH_ bits. Later descriptors start the same way. */
void tap_switch(struct tap *tap, unsigned kinds, bool on);
/* Switches off the channels of these CPUs, or all for NULL, and marks them as closing. */
void tap_retire(struct tap *tap, const struct cpu_set *cpus);
/* The thread behind a record of this channel has called exec. */
void tap_note_exec(struct tap *tap, struct channel *channel, int32_t pid);
/* Takes a channel out. It must have been read to its end. */
void tap_close_channel(struct tap *tap, size_t position);

/* Takes in what made poll_fd readable. */
void tap_poll(struct tap *tap);
/* For TARGET_TASKS: every traced task has ended, with all that inherited from it. */
bool tap_tasks_have_ended(struct tap *tap);
