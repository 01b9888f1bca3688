/* Puts each sample that is written into its file's totals, under the labels that a reader sees. */
#pragma once

#include "common/perfdata/writer.h"
#include "common/tasks/task_table.h"
#include "daemon/sink/plan.h"

/* `tasks` are as of the sample. */
void file_totals_add(struct perfdata_writer *writer, const struct sink_plan *plan,
		     const struct task_table *tasks, const struct perf_event_header *record);
