/*
 * Writes rewritten records to one file so that it stands alone. Before the first record that
 * mentions a task or a cgroup, it introduces that as the table knows it. Introductions have time 0,
 * as perf's own do, so they hold for all of the file.
 */
#pragma once

#include "daemon/sink/deferred_mappings.h"
#include "daemon/sink/file_binaries.h"
#include "daemon/sink/plan.h"

struct file_writer {
	const struct sink_plan *plan;
	struct perfdata_writer *writer;
	struct task_table *tasks; /* as of the last record written */
	uint64_t mark;		  /* on the tasks that this file knows */
	struct file_binaries binaries;
	struct deferred_mappings deferred;
	struct thread *last;  /* of the last sample, until the table changes */
	uint64_t last_cgroup; /* the id of one that the file knows */
	struct buffer record;
};

/* Introduces the kernel. `mark` is not 0, and no task has it yet. */
void file_writer_begin(struct file_writer *file_writer, const struct sink_plan *plan,
		       struct perfdata_writer *writer, struct task_table *tasks, uint64_t mark);
void file_writer_clear(struct file_writer *file_writer);

/* Also applies the record to the table. */
void file_writer_add(struct file_writer *file_writer, const struct perf_event_header *record);
/* Introduces the task if it is new to the file. Gives its process, or NULL if that is unknown. */
struct process *file_writer_mention(struct file_writer *file_writer, int32_t pid, int32_t tid);

/* The parts of an introduction, for tasks as they were at another time than the table's. */
void file_writer_add_fork(struct file_writer *file_writer, int32_t pid);
void file_writer_add_name(struct file_writer *file_writer, const struct comm_record *comm,
			  uint64_t time);
/* The mappings of `space` that `known` lacks. `known` may be NULL. */
void file_writer_add_mappings(struct file_writer *file_writer, int32_t pid,
			      const struct address_space *space, const struct address_space *known,
			      uint64_t time);

void file_writer_add_lost_samples(struct file_writer *file_writer, uint64_t count, uint64_t time);
/* What an AUX record says of some bytes of a buffer. */
struct aux_record {
	uint64_t offset, size;
	uint64_t flags; /* PERF_AUX_FLAG_ */
	uint64_t time;
	int32_t tid; /* that was running, or -1 */
};

void file_writer_add_aux_record(struct file_writer *file_writer, const struct writer_aux *buffer,
				const struct aux_record *aux);
/* Trace is missing from a buffer after this offset. */
void file_writer_add_lost_trace(struct file_writer *file_writer, const struct writer_aux *place,
				uint64_t flags, uint64_t time);
