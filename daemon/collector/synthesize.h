/*
 * Knows which tasks the stream has described, and describes the others from /proc: those that
 * were there first, that moved into a traced cgroup, or whose records were lost.
 */
#pragma once

#include "common/base/flat_map.h"
#include "common/host/host.h"
#include "daemon/sink/sink.h"

struct synthesizer {
	const struct host *host;
	struct sink *sink; /* borrowed */
	bool with_data_mappings;
	uint64_t sideband_id;	   /* for the records that it makes */
	struct flat_map threads;   /* by tid */
	struct flat_map processes; /* by pid: a hash of the mappings last read from /proc, or 1 */
	struct flat_map large; /* by pid: of those with very many mappings, how current they are */
	uint64_t last_loss; /* a time by which the last sideband that was lost had been written */
	int32_t last_tid;   /* known; saves the lookup in a run of one thread's samples */
	struct task_ids leaving[2]; /* tids to forget: this second's, and the one's before */
	struct task_ids
		missing[2]; /* gone, with no EXIT record yet: this round's, and the last one's */
	uint64_t next_sweep, next_audit;
};

void synthesizer_clear(struct synthesizer *synthesizer);

/* These two date their records 0: before the kernel's first one, which corrects them. */
void synthesize_kernel(struct synthesizer *synthesizer);
/* Every thread's name, and the mappings unless the process is about to replace them. */
void synthesize_process(struct synthesizer *synthesizer, int32_t pid, bool with_mappings);
/* The thread's name, and its process's mappings if they differ from what was last read. */
void synthesize_thread(struct synthesizer *synthesizer, int32_t pid, int32_t tid, uint64_t time);

void synthesizer_meet(struct synthesizer *synthesizer, int32_t pid, int32_t tid, uint64_t time);
/* Before each record of this thread goes into the stream. */
static inline void synthesizer_require(struct synthesizer *synthesizer, int32_t pid, int32_t tid,
				       uint64_t time)
{
	if (tid != synthesizer->last_tid)
		synthesizer_meet(synthesizer, pid, tid, time);
}

/*
 * Before each FORK record. A large parent that may have lost records is read again now, once for
 * all its children, which then go on sharing its mappings.
 */
void synthesizer_prepare_fork(struct synthesizer *synthesizer,
			      const struct perf_event_header *record);
/* After each FORK and EXIT record. */
void synthesizer_note_task(struct synthesizer *synthesizer, const struct perf_event_header *record);
/* Sideband was lost before that time. synthesizer_recover follows, perhaps a while later. */
void synthesizer_note_loss(struct synthesizer *synthesizer, uint64_t time);
/* Has each task read again when it next appears, except large ones that are known since the loss.
 */
void synthesizer_recover(struct synthesizer *synthesizer);
/* Nothing has been watched for a while, so the same without exception. */
void synthesizer_distrust(struct synthesizer *synthesizer);
/*
 * After a round that has read everything up to `now`. Forgets the tasks that ended a while ago, and
 * writes the EXIT records of those that ended unseen: outside the cgroup, or while records were
 * lost.
 */
void synthesizer_sweep(struct synthesizer *synthesizer, const struct clock_pair *now);
