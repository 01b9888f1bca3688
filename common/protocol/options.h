/* A session's options. One table drives the command line, the configuration file and JSON. */
#pragma once

#include "common/base/error.h"

enum stacks_mode { STACKS_AUTOMATIC, STACKS_NONE, STACKS_FP, STACKS_DWARF, STACKS_RAW };
enum session_mode { MODE_STREAM, MODE_RING };
enum tristate { TRISTATE_AUTOMATIC, TRISTATE_OFF, TRISTATE_ON };

struct task_ids {
	int32_t *items;
	size_t count, capacity;
};

/* Sizes are bytes and durations nanoseconds. A limit of 0 is off. */
struct session_options {
	bool all;
	struct task_ids pids, tids;
	char *cgroup, *unit, *cpu;
	bool per_thread;
	bool on_exec; /* begin when the target next calls exec */

	struct strings events;	    /* empty means cpu-clock */
	uint64_t frequency, period; /* both 0: as suits each event */
	enum stacks_mode stacks;
	uint64_t stack_size;
	enum tristate switch_events;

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

/* Sets the defaults. */
void session_options_init(struct session_options *options);
void session_options_copy(struct session_options *to, const struct session_options *from);
void session_options_clear(struct session_options *options);
