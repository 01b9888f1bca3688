/*
 * Which thread had each CPU, and what each process had mapped, at any time in one file. It is
 * built from the file's records before any decoding, so that threads can ask about any time.
 */
#pragma once

#include "client/trace/period.h"
#include "common/perfdata/reader.h"
#include "common/tasks/task_table.h"

struct history;
struct process_history;

/* A thread, for as long as it keeps its name and its program. */
struct traced_task {
	int32_t pid, tid; /* -1 when unknown */
	char name[TASK_NAME_SIZE];
	uint64_t since;
	uint64_t born; /* the time of its fork or last exec; 0 when that was not seen */
	const struct process_history *process; /* NULL when unknown */
	uint32_t space; /* differs between the processes of a file; never 0 */
};

struct history *history_new(void);
void history_free(struct history *history);

/* Each record in time order, once the table has taken it in. False if it is malformed. */
bool history_add(struct history *history, struct task_table *tasks,
		 const struct perfdata_record *record);
/* After the last record. */
void history_finish(struct history *history, struct task_table *tasks);

/* These narrow `period`. A time outside the history gets the nearest answer. */

/* `fallback` when the file has no context switches for the CPU. */
int32_t history_running(const struct history *history, int32_t cpu, int32_t fallback, uint64_t time,
			struct period *period);
/* Never NULL. */
const struct traced_task *history_task(const struct history *history, int32_t tid, uint64_t time,
				       struct period *period);
/* NULL when nothing is ever mapped there. */
const struct mapping *history_mapping(const struct traced_task *task, uint64_t address,
				      uint64_t time, struct period *period);
const struct mapping *history_kernel_mapping(const struct history *history, uint64_t address);
