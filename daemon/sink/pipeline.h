/* The work of the sink's thread: a batch's records through the rewriter, and into the output. */
#pragma once

#include "daemon/sink/output.h"
#include "daemon/sink/queue.h"
#include "daemon/sink/record_rewriter.h"

struct pipeline {
	struct record_rewriter *rewriter;
	struct sink_output *output;
	struct heartbeat *heartbeat;
	struct clock_pair now; /* of the last round */
};

/* Takes the batch's binaries. */
void pipeline_process(struct pipeline *pipeline, struct batch *batch);
