/* What a stack walk gives. */
#pragma once

#include "common/perfdata/record.h"
#include "common/unwind/cut_reason.h"

/*
 * As in a sample: leaf first, with PERF_CONTEXT_ markers. The entry after a marker is the very
 * address where the code stopped, and the others are return addresses; PERF_CONTEXT_USER is
 * repeated around a signal frame for that reason. A cut chain ends in STACK_TRUNCATED_FRAME.
 * An address of 0 stands for a frame that is known to be there, but can't be found.
 */
struct call_chain {
	size_t length;
	bool truncated;
	enum cut_reason cut_reason;
	uint64_t entries[3 * STACK_DEPTH_MAX];
};
