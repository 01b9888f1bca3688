/*
 * A session's language runtimes: which processes have one, and their frames in each sample. Only
 * the sink's thread uses it.
 */
#pragma once

#include "common/perfdata/clock.h"
#include "common/tasks/task_table.h"
#include "daemon/runtimes/builds.h"

struct catalog;
struct runtimes;

/* What it points to outlives the runtimes. */
struct runtimes_config {
	struct catalog *catalog;
	struct task_table *tasks;    /* as of the record at hand; modules are bound to binaries */
	struct frame_reader *reader; /* NULL where no event can have one */
	struct problem_reporter reporter;
	uint64_t sideband_id; /* the event that made-up records belong to */
};

/* Whether a process that maps this file is likely to need the frame reader. Any thread may ask. */
bool runtimes_expected_from(const char *path);

struct runtimes *runtimes_new(const struct runtimes_config *config);
void runtimes_free(struct runtimes *runtimes);

/* Before a batch of records. `now` is the end of the batch before it. */
void runtimes_begin_batch(struct runtimes *runtimes, const struct clock_pair *now);
/* After the task table has taken in the mapping. */
void runtimes_notice_mapping(struct runtimes *runtimes, const struct mmap_record *mmap);

/* Whether the process has any. */
bool runtimes_are_in(struct runtimes *runtimes, const struct process *process);

/* For struct unwinder_hooks. */
const struct unwind_rule *runtimes_find_rule(struct runtimes *runtimes, const struct unwinder *walk,
					     const struct sample *sample, size_t depth);
/*
 * The chain of the walk that has just ended, with the language frames in it. It is valid until the
 * next call. Records that must come before the sample are appended to `mappings`. `captured` says
 * whether the frame reader runs at the sample's event.
 */
struct cursor runtimes_add_frames(struct runtimes *runtimes, const struct sample *sample,
				  bool captured, const struct unwinder *walk,
				  const struct call_chain *native, struct buffer *mappings);
