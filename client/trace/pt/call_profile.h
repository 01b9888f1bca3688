/* A whole flow, added up: by call stack, by CPU and, on request, by instruction. */
#pragma once

#include "client/trace/pt/flow.h"
#include "client/trace/pt/instruction_counts.h"

struct profiled_thread {
	int32_t pid, tid;
	const char *name; /* never empty; one pointer for each distinct name */
	uint32_t root;
};

struct profiled_cpu {
	int32_t cpu; /* -1 when unknown */
	struct cost cost;
};

struct call_profile {
	struct call_tree tree; /* each node comes after its parent */
	VECTOR(struct profiled_thread) threads;
	VECTOR(struct profiled_cpu) cpus;
	struct instruction_counts counts;
	struct cost total;
};

/* Reads the flow. With STEPS_BY_BLOCK, it fills `counts` too. Clear *ret even on failure. */
struct error *call_profile_build(struct flow *flow, enum step_detail detail,
				 struct call_profile *ret) MUST_USE;
void call_profile_clear(struct call_profile *profile);

/* Time, or instructions where the trace shows no time passing. */
static inline uint64_t call_profile_weight(const struct call_profile *profile,
					   const struct cost *cost)
{
	return profile->total.ns ? cost->ns : cost->instructions;
}
