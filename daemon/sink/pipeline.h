/*
 * The work of the sink's thread: each batch's records through the rewriter, and into the output.
 * While it is behind, a pool of threads unwinds ahead of it and compresses after it.
 */
#pragma once

#include "daemon/sink/output.h"
#include "daemon/sink/queue.h"
#include "daemon/sink/record_rewriter.h"

struct pipeline {
	struct record_rewriter *rewriter;
	struct sink_output *output;
	struct heartbeat *heartbeat;
	struct pool *pool;
	struct clock_pair now;	/* of the last round */
	uint64_t hurried_until; /* CLOCK_MONOTONIC: it uses the pool until then */
};

/* `setup.modules` is filled in here. With 0 threads, it may use one for each CPU. Clear it either
 * way. */
struct error *pipeline_open(struct pipeline *pipeline, struct output_setup setup, unsigned threads)
	MUST_USE;
/* After the publisher has stopped. */
void pipeline_clear(struct pipeline *pipeline);

/* Works through the queue's batches until it is closed and empty. */
void pipeline_run(struct pipeline *pipeline, struct queue *queue);
