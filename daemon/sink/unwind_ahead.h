/*
 * Unwinds samples on a pool's threads before the sink comes to them. A walk is made with its
 * process's code as it is mapped a little earlier, so the sink uses it only if that is still the
 * same. A walk that needs a new rule, or generated code, is left to the sink. So the file is the
 * same as one thread would write. The sink's thread makes all these calls.
 */
#pragma once

#include "common/base/pool.h"
#include "common/tasks/task_table.h"

#define SAMPLE_HEAD_BYTES 1024UL

struct runtimes;
struct stack_reader;
struct unwind_ahead;

struct early_walk {
	const void *saved;     /* for unwinder_restore */
	uint64_t code_version; /* of the address space */
	bool has_frames;
};

/* The collector wrote it on another CPU. Its two ends are read first: registers, and a size. */
static inline void sample_prefetch(const struct perf_event_header *record)
{
	const char *bytes = (const char *)record;

	__builtin_prefetch(bytes + record->size);
	for (size_t i = CACHE_LINE; i < MIN((size_t)record->size, SAMPLE_HEAD_BYTES);
	     i += CACHE_LINE)
		__builtin_prefetch(bytes + i);
}

/* All of these outlive it. The last two may be NULL. */
struct unwind_ahead *unwind_ahead_new(struct pool *pool, const struct task_table *tasks,
				      struct stack_reader *stack_reader, struct runtimes *runtimes);
/* Takes NULL. */
void unwind_ahead_free(struct unwind_ahead *ahead);
/* Only the samples of these events are unwound. */
void unwind_ahead_add_event(struct unwind_ahead *ahead, uint64_t id,
			    const struct perf_event_attr *attr);

/* The records must stay where they are until each of their samples has been taken. */
void unwind_ahead_offer(struct unwind_ahead *ahead, struct cursor records);
/*
 * For every sample in turn, offered or not. It gives NULL, or a walk that is valid until the next
 * call. `ahead` may be NULL, here and below.
 */
const struct early_walk *unwind_ahead_take(struct unwind_ahead *ahead,
					   const struct perf_event_header *record);
/* No sample that other threads may be working on is older. */
uint64_t unwind_ahead_earliest(const struct unwind_ahead *ahead);
