/*
 * Knows which tasks the stream has described, and describes the others from /proc: those that
 * were there first, that moved into a traced cgroup, or whose records were lost.
 */
#pragma once

#include "common/base/flat_map.h"
#include "common/host/host.h"
#include "daemon/sink/sink.h"

struct roster {
	const struct host *host;
	struct sink *sink; /* borrowed */
	bool with_data_mappings;
	uint64_t sideband_id;	    /* for the records that it makes */
	struct flat_map threads;    /* by tid */
	struct flat_map processes;  /* by pid: a hash of the mappings last read from /proc, or 1 */
	int32_t last_tid;	    /* known; saves the lookup in a run of one thread's samples */
	struct task_ids leaving[2]; /* tids to forget: this second's, and the one's before */
	struct task_ids
		missing[2]; /* gone, with no EXIT record yet: this round's, and the last one's */
	uint64_t next_sweep, next_audit;
};

void roster_clear(struct roster *roster);

/* These two date their records 0: before the kernel's first one, which corrects them. */
void roster_describe_kernel(struct roster *roster);
/* Every thread's name, and the mappings unless the process is about to replace them. */
void roster_describe_process(struct roster *roster, int32_t pid, bool with_mappings);
/* The thread's name, and its process's mappings if they differ from what was last read. */
void roster_describe_thread(struct roster *roster, int32_t pid, int32_t tid, uint64_t time);

void roster_meet(struct roster *roster, int32_t pid, int32_t tid, uint64_t time);
/* Before each record of this thread goes into the stream. */
static inline void roster_require(struct roster *roster, int32_t pid, int32_t tid, uint64_t time)
{
	if (tid != roster->last_tid)
		roster_meet(roster, pid, tid, time);
}

/* After each FORK and EXIT record. */
void roster_note_task(struct roster *roster, const struct perf_event_header *record);
/* Sideband was lost, so each task is read again when it next appears. */
void roster_distrust(struct roster *roster);
/*
 * After a round that has read everything up to `now`. Forgets the tasks that ended a while ago, and
 * writes the EXIT records of those that ended unseen: outside the cgroup, or while records were
 * lost.
 */
void roster_sweep(struct roster *roster, const struct clock_pair *now);
