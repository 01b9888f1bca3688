/* What every reading verb can be told, and the filters that follow from it. */
#pragma once

#include "client/sources/time_range.h"
#include "client/stacks/stack.h"
#include "common/host/cpu_set.h"
#include "common/protocol/options.h"
#include "common/tasks/task_table.h"

struct progress;

/* Follows the bytes that are read. */
struct progress_meter {
	struct progress *(*begin)(const char *label, uint64_t total);
	void (*advance)(struct progress *progress, uint64_t bytes);
	void (*end)(struct progress *progress);
};

/* All zeros selects everything. */
struct reading_options {
	struct time_range range;
	struct task_ids pids, tids;
	struct strings comms, events;
	struct cpu_set cpus;
	bool has_cpus;
	bool during_trigger;
	bool last_file_only; /* of one session's. The others only tell what it repeats, and of gaps
			      */
	bool branches;	     /* each entry of a branch stack is a sample, and nothing else is */
	bool waits_aside; /* they are delivered, but the summary does not count them as samples */

	enum frames_shown frames;
	bool no_inline, no_download;
	bool no_cache; /* every sample is read: neither the cache nor a file's totals are used */
	struct strings binaries; /* directories */
	char *symfs;
	unsigned threads;		       /* 0: one for each CPU */
	const struct progress_meter *progress; /* NULL shows none */
};

/* By enum frames_shown, as --frames takes them. It ends with NULL. */
extern const char *const frames_shown_names[];

void reading_options_clear(struct reading_options *options);

/* `thread` may be NULL and `cpu` -1 when unknown, which passes no filter on them. */
bool reading_options_take_task(const struct reading_options *options, const struct thread *thread,
			       int32_t cpu);
/* "cycles" also selects "cycles:u" and "cpu_core/cycles/". */
bool event_name_matches(const char *name, const char *wanted);
bool reading_options_take_event(const struct reading_options *options, const char *name);
/* Whether any filter on tasks, CPUs or events is set. */
bool reading_options_filter(const struct reading_options *options);
