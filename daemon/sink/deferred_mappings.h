/*
 * A file leaves the code of a process with very many mappings out of its introduction, and gets
 * each mapping when a sample first falls in it. Otherwise every file, and its reader's memory,
 * would hold all of them once for each fork.
 */
#pragma once

#include "common/base/flat_map.h"
#include "common/tasks/task_table.h"

/* Of one file. All zeros is empty. */
struct deferred_mappings {
	struct flat_map processes; /* by serial */
	struct flat_map written;   /* by a hash of the process's serial and the mapping's start */
};

struct deferred_process {
	struct address_space *space; /* a reference; as it was when the file introduced it */
	bool forked;		     /* within the file, so nothing about it can be dated earlier */
};

void deferred_mappings_clear(struct deferred_mappings *deferred);

/* For a process that is being introduced. Returns whether its code is to be left out. */
bool deferred_mappings_begin(struct deferred_mappings *deferred, const struct process *process);
/* The child of such a process lacks the same mappings. */
void deferred_mappings_fork(struct deferred_mappings *deferred, const struct process *parent,
			    const struct process *child);

/* NULL for a process whose mappings the file has in full. */
static inline const struct deferred_process *
deferred_mappings_of(const struct deferred_mappings *deferred, const struct process *process)
{
	return flat_map_get_pointer(&deferred->processes, process->serial);
}

/* For such a process: the mapping at the address if the file lacks it, once. Else NULL. */
const struct mapping *deferred_mappings_take(struct deferred_mappings *deferred,
					     const struct process *process, uint64_t address);
