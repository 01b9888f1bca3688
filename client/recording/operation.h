/*
 * What hardware can tell of the one operation that a sample fell on: a load's address, its latency
 * and where its data came from, or a branch's target. PEBS, IBS, Arm SPE and branch stacks each say
 * it in their own way, and all of it is read into this form.
 */
#pragma once

#include "common/perfdata/record.h"

enum operation_kind {
	OPERATION_UNKNOWN,
	OPERATION_LOAD,
	OPERATION_STORE,
	OPERATION_LOAD_OR_STORE,
	OPERATION_PREFETCH,
	OPERATION_FETCH, /* of an instruction */
	OPERATION_OTHER,
	OPERATION_BRANCH, /* of any kind; those after it are branches too */
	OPERATION_CONDITIONAL,
	OPERATION_JUMP,
	OPERATION_INDIRECT_JUMP,
	OPERATION_CALL,
	OPERATION_INDIRECT_CALL,
	OPERATION_RETURN,
	OPERATION_SYSCALL,
	OPERATION_INTERRUPT,
	OPERATION_KERNEL_RETURN,
};

enum data_source {
	DATA_SOURCE_UNKNOWN,
	DATA_SOURCE_L0,
	DATA_SOURCE_L1,
	DATA_SOURCE_FILL_BUFFER,
	DATA_SOURCE_L2,
	DATA_SOURCE_L3,
	DATA_SOURCE_L4,
	DATA_SOURCE_CACHE, /* of a level that is not told */
	DATA_SOURCE_RAM,
	DATA_SOURCE_PMEM,
	DATA_SOURCE_CXL,
	DATA_SOURCE_IO,
	DATA_SOURCE_UNCACHED,
	DATA_SOURCE_REMOTE_CACHE,
	DATA_SOURCE_REMOTE_RAM,
	DATA_SOURCE_REMOTE_PMEM,
	DATA_SOURCE_REMOTE_CXL,
};

enum snoop { SNOOP_UNKNOWN, SNOOP_NONE, SNOOP_MISS, SNOOP_HIT, SNOOP_PEER, SNOOP_MODIFIED };

enum outcome {
	OUTCOME_L1D_ACCESS,
	OUTCOME_L1D_MISS,
	OUTCOME_TLB_ACCESS,
	OUTCOME_TLB_MISS,
	OUTCOME_LLC_ACCESS,
	OUTCOME_LLC_MISS,
	OUTCOME_REMOTE_ACCESS,
	OUTCOME_BRANCH_MISS,
	OUTCOMES,
};

/* All zeros tells nothing. */
struct operation {
	enum operation_kind kind;
	enum data_source source;
	enum snoop snoop;
	unsigned outcomes;	 /* 1 << each enum outcome */
	bool prediction_unknown; /* so a branch without OUTCOME_BRANCH_MISS may still have missed */
	bool has_address;
	uint64_t address; /* of its data */
	uint64_t latency; /* in cycles, or 0. A branch stack gives those since the branch before */
	uint64_t target;  /* of a branch, or 0 */
};

/* What an event's samples can tell of their operations. All zeros is nothing. */
struct operation_fields {
	bool kind, address, source, latency, target;
	unsigned outcomes; /* those that every sample tells of, so that they can be counted */
};

/* What the samples of such an event tell in their own fields. */
struct operation_fields operation_fields_of(const struct perf_event_attr *attr);
void operation_fields_add(struct operation_fields *sum, const struct operation_fields *part);

static inline bool samples_tell_operations(const struct perf_event_attr *attr)
{
	return attr->sample_type &
	       (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_TYPE);
}

/* A stack of calls in progress is the sample's callers, and says nothing of what ran lately. */
static inline bool has_branch_stack(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

struct operation operation_of_sample(const struct sample *sample);
struct operation operation_of_branch(const struct perf_branch_entry *branch);

/* Each is NULL for what is unknown. */
const char *operation_kind_name(enum operation_kind kind);
const char *data_source_name(enum data_source source);
const char *snoop_name(enum snoop snoop);
