/* What a reader that adds samples up tells apart. Samples that are alike in all this are a group.
 */
#pragma once

#include "client/recording/sample.h"

/*
 * Beside what is asked for here, the samples of a group always share their event, their wait's
 * state, their operation's latency and outcomes, and whether their stacks are truncated.
 */
struct grouping {
	uint64_t step;	     /* the length of a time bucket; 0 for a single one */
	bool by_cpu;	     /* without it, a group's CPU is unknown */
	bool by_stack;	     /* without it, `examine` asks for frames of pid 0 alone */
	bool by_inlined;     /* two frames of one function differ by what is inlined there */
	bool by_address;     /* or by their addresses */
	bool totals_suffice; /* a file's totals have every label that it looks at */

	/*
	 * Hashes the values of the labels that it looks at, in the same way in every run. Returns
	 * how many frames it looks at, from the leaf.
	 */
	size_t (*examine)(void *context, const struct recorded_sample *sample, uint64_t *labels);
	uint64_t examination; /* a hash of all that decides what `examine` does */
	/* Gets each sample that passes the filters. One that is `grouped` lies in one bucket. */
	void (*add)(void *context, const struct recorded_sample *sample);
	void *context;
};

static inline uint64_t grouping_bucket(const struct grouping *grouping, uint64_t steady_time)
{
	return grouping->step ? steady_time / grouping->step : 0;
}
