/*
 * Where an event's stacks come from. Each source is one row of a table, which says what to ask of
 * the kernel, what the collector keeps of each sample, and what the sink writes in its place.
 */
#pragma once

#include "common/perfdata/compose.h"
#include "common/protocol/options.h"
#include "common/tasks/task_table.h"
#include "daemon/sink/notice.h"
#include "daemon/sink/unwind_ahead.h"
#include "daemon/stacks/stack_queue.h"

/* What the sources of one sink share. Only the sink's thread uses it. */
struct stack_context {
	const struct task_table *tasks;		    /* as of the sample */
	const struct perf_event_attr *const *attrs; /* by id less 1 */
	size_t event_count;
	struct session_totals *totals;
	struct stack_reader *stack_reader; /* may be NULL */
	struct runtimes *runtimes;	   /* NULL where the session names no language's frames */
	struct unwind_ahead *ahead;	   /* NULL until the sink first falls behind */
	const struct early_walk *early;	   /* the sample's, or NULL */
	bool captured;			   /* the frame reader runs at the sample's event */
	struct buffer preceding;  /* records that the sample needs, and that go before it */
	enum cut_reason last_cut; /* as last counted */

	/* These are made when they are first needed. */
	struct batch_unwinder *unwinder;
	struct jit_stubs *jit_stubs;
	struct address_space *no_space; /* for a task that the table does not know */
	struct found_pieces pieces;
	struct buffer callchain;
};

void stack_context_clear(struct stack_context *context);
void stack_context_count_cut(struct stack_context *context, enum cut_reason reason);

struct stack_source {
	/* When the event is planned. `request` may be NULL. */
	struct error *(*request)(struct perf_event_attr *attr,
				 const struct session_options *options);
	size_t record_bytes; /* about what a sample takes in a ring, without its stack memory */
	/* Stack memory reaches the file, so its reader needs every mapping and every binary. */
	bool unwound_by_reader;
	bool unwound_by_sink;
	bool has_language_frames;

	/* When collecting: the memory above a main thread's first frame is left out. */
	bool trims_arguments;

	/*
	 * When writing. `rewrite` returns false to leave the sample as it is, and its result is
	 * valid until the next call; `upcoming` holds the records that follow. `describe` turns the
	 * event's attr into that of its rewritten samples. Either may be NULL.
	 */
	bool (*rewrite)(struct stack_context *context, const struct sample *sample,
			struct cursor upcoming, struct stack_replacement *ret);
	void (*describe)(struct perf_event_attr *attr);
};

/* `mode` is not STACKS_AUTOMATIC. */
const struct stack_source *stack_source_for(enum stacks_mode mode);
