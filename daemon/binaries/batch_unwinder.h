/*
 * Unwinds a session's samples with rules from the catalog. Asking the child costs as much for one
 * rule as for dozens, so when a rule is missing it also finds out what the next samples will need.
 * One thread uses it, with one task table whose modules are bound to their `struct binary`.
 */
#pragma once

#include "common/tasks/task_table.h"
#include "common/unwind/unwinder.h"

struct batch_unwinder;

/* `attrs[id - 1]` is the event of the samples with that id. The array is copied. */
struct batch_unwinder *batch_unwinder_new(const struct task_table *tasks,
					  const struct perf_event_attr *const *attrs, size_t count);
void batch_unwinder_free(struct batch_unwinder *unwinder);

/* For its hooks, and for the frames of the last walk. */
struct unwinder *batch_unwinder_walker(const struct batch_unwinder *unwinder);

/*
 * As unwinder_walk; it may wait for the child. `upcoming` holds the whole records that follow the
 * sample in its batch, and may be empty.
 */
const struct call_chain *batch_unwinder_walk(struct batch_unwinder *unwinder,
					     const struct sample *sample,
					     const struct address_space *space,
					     struct cursor upcoming);
