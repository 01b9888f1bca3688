/*
 * Decodes the buffers of a recording on a pool of threads, a little ahead of need, and gives
 * their steps in order of time. Pieces are cut the same way for any number of threads, so the
 * result never depends on that.
 */
#pragma once

#include "client/trace/step.h"
#include "client/trace/trace_file.h"
#include "common/base/pool.h"

/* Steps that one thread took on one CPU, with no other CPU's between. None is a STEP_TASK. */
struct run {
	const struct trace_file *file;
	const struct traced_task *task;
	int32_t cpu;	   /* -1 when unknown */
	uint64_t snapshot; /* differs between snapshots; 0 in a trace that is meant to be whole */
	const struct step *steps;
	size_t count;

	/* flow_read sets these. */
	bool takes_task, takes_time; /* whether the filters select all of it */
	bool unbounded;		     /* they select every time of its file */
	size_t gaps;		     /* pauses and restarts of the session before it */
};

static inline bool run_is_selected(const struct run *run)
{
	return run->takes_task && run->takes_time;
}

struct merge_request {
	struct recording *recording;
	const struct trace_decoder *decoder;
	struct pool *pool;
	struct block_store *blocks;
	enum step_detail detail;
	bool show_progress;
	/* The run is valid during the call, and its blocks for as long as the store. */
	void (*visit)(void *context, struct run *run);
	void (*file_opened)(void *context, const struct trace_file *file);
	void *context;
};

struct error *merge_runs(const struct merge_request *request) MUST_USE;
