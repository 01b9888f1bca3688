/*
 * Writes refined records to one file so that it stands alone. Before the first record that
 * mentions a task, it introduces that task as the table knows it. Introductions have time 0, as
 * perf's own do, so they hold for all of the file.
 */
#pragma once

#include "daemon/sink/needs.h"
#include "daemon/sink/plan.h"

struct scribe {
	const struct sink_plan *plan;
	struct perfdata_writer *writer;
	struct task_table *tasks; /* as of the last record written */
	uint64_t mark;		  /* on the tasks that this file knows */
	struct needs needs;
	struct thread *last; /* of the last sample, until the table changes */
	struct buffer record;
};

/* Introduces the kernel. `mark` is not 0, and no task has it yet. */
void scribe_begin(struct scribe *scribe, const struct sink_plan *plan,
		  struct perfdata_writer *writer, struct task_table *tasks, uint64_t mark);
void scribe_clear(struct scribe *scribe);

/* Also applies the record to the table. */
void scribe_add(struct scribe *scribe, const struct perf_event_header *record);
/* Introduces the task if it is new to the file. Gives its process, or NULL if that is unknown. */
struct process *scribe_mention(struct scribe *scribe, int32_t pid, int32_t tid);

/* The parts of an introduction, for tasks as they were at another time than the table's. */
void scribe_add_birth(struct scribe *scribe, int32_t pid);
void scribe_add_name(struct scribe *scribe, const struct comm_record *comm, uint64_t time);
/* The mappings of `space` that `known` lacks. `known` may be NULL. */
void scribe_add_mappings(struct scribe *scribe, int32_t pid, const struct address_space *space,
			 const struct address_space *known, uint64_t time);

void scribe_add_lost_samples(struct scribe *scribe, uint64_t count, uint64_t time);
/* Trace is missing from a buffer after this offset. */
void scribe_add_lost_trace(struct scribe *scribe, const struct writer_aux *place, uint64_t time);
