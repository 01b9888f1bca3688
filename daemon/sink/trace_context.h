/*
 * What it takes to decode trace that is older than the file it goes into: who ran on each traced
 * CPU or thread, and with what mappings. Each of those has a lane of moments. A moment holds on to
 * an address space, so a lane can stay idle for days and costs nothing meanwhile.
 */
#pragma once

#include "daemon/sink/file_writer.h"

/* All zeros but for the switches is empty. */
struct trace_context {
	bool per_cpu;
	bool present_only;     /* a lane keeps one moment, and none once its thread has exited */
	struct flat_map lanes; /* by CPU or by thread */
	uint64_t order;
};

void trace_context_clear(struct trace_context *context);

/* For each record, once the table has it. True if a trace's meaning may depend on the record. */
bool trace_context_apply(struct trace_context *context, const struct task_table *tasks,
			 const struct perf_event_header *record);
/* Forgets what only the buffer's trace before this time needed. */
void trace_context_prune(struct trace_context *context, int32_t cpu, int32_t tid, uint64_t time);
void trace_context_prune_all(struct trace_context *context, uint64_t time);
void trace_context_remove(struct trace_context *context, int32_t cpu, int32_t tid);
/* 0, unless the lane has grown too long and has had to forget the time before this. */
uint64_t trace_context_horizon(const struct trace_context *context, int32_t cpu, int32_t tid);

/* At the start of a file: all the moments, and then their tasks as they are `now`. */
void trace_context_replay(const struct trace_context *context, struct file_writer *file_writer,
			  uint64_t now);
