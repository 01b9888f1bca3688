/* What a session's options hold. options.h reads, checks and prints them. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/json.h"

#define DEFAULT_EVENT "cpu-clock"
#define DEFAULT_FREQUENCY 99 /* Hz, for clocks and counters */

enum stacks_mode { STACKS_AUTOMATIC, STACKS_NONE, STACKS_FP, STACKS_DWARF, STACKS_RAW };
enum runtimes_mode { RUNTIMES_AUTOMATIC, RUNTIMES_NONE, RUNTIMES_PRELOAD };
enum session_mode { MODE_STREAM, MODE_RING };
enum tristate { TRISTATE_AUTOMATIC, TRISTATE_OFF, TRISTATE_ON };

struct task_ids {
	int32_t *items;
	size_t count, capacity;
};

static inline bool task_ids_contain(const struct task_ids *ids, int32_t id)
{
	VECTOR_EACH(member, ids)
		if (*member == id)
			return true;
	return false;
}

/* Sizes are bytes and durations nanoseconds. A limit of 0 is off. */
struct session_options {
	bool all;
	struct task_ids pids, tids;
	bool children; /* also the descendants that the pids already have */
	char *cgroup, *unit, *cpu;
	struct strings cgroups, units; /* besides `cgroup` and `unit` */
	bool per_thread;
	bool on_exec; /* begin when the target next calls exec */

	struct strings events;	    /* empty means DEFAULT_EVENT */
	uint64_t frequency, period; /* both 0: as suits each event */
	enum stacks_mode stacks;
	uint64_t stack_size;
	enum runtimes_mode runtimes;
	bool branch_any, data, weight; /* as perf's -b, -d and -W */
	char *branch_filter;
	enum tristate switch_events;
	bool waits;

	struct strings labels; /* KEY=VALUE */

	enum session_mode mode;
	uint64_t ring_size;
	struct strings triggers;
	uint64_t trigger_delay, trigger_gap, trigger_count;

	uint64_t buffer_size, aux_size; /* 0: fitted */
	uint64_t compress;
	uint64_t rotate_size, rotate_every;
	uint64_t keep_size, keep_for, keep_files;
	uint64_t duration, max_samples;

	uint64_t given; /* a bit for each row of the table that was set rather than defaulted */
};

/* A row of the table, as the command line shows it. */
struct option_description {
	const char *name;
	char letter;	   /* 0: none */
	const char *value; /* its name in the help; NULL for a switch */
	const char *help;
};
