/*
 * Tells a recording which JIT files describe the code that a child took over from its parent, and
 * which map is the child's own. See the claims in common/binaries/jit.h.
 */
#pragma once

#include "common/tasks/task_table.h"
#include "daemon/sink/sink_config.h"

/* The table's modules are bound to their `struct binary`. */
struct jit_fork {
	const struct sink_config *config;
	struct task_table *tasks;
	int32_t last_adopted; /* a process's mappings are described one after the other */
};

/* For a record that the table has taken in. Appends any claims, which the table gets too. */
void jit_fork_follow(struct jit_fork *jit_fork, const struct perf_event_header *record,
		     const struct clock_pair *now, struct buffer *out);
