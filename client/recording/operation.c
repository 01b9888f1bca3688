#include "client/recording/operation.h"

#include "common/base/memory.h"

/* Levels that came after Linux 6.1's header. */
enum { LEVEL_L2_MISS_BUFFER = 5, LEVEL_MEMORY_SIDE_CACHE, LEVEL_L0, LEVEL_UNCACHED };

struct operation_fields operation_fields_of(const struct perf_event_attr *attr)
{
	return (struct operation_fields){
		.kind = attr->sample_type & PERF_SAMPLE_DATA_SRC,
		.address = attr->sample_type & PERF_SAMPLE_ADDR,
		.source = attr->sample_type & PERF_SAMPLE_DATA_SRC,
		.latency = attr->sample_type & PERF_SAMPLE_WEIGHT_TYPE,
	};
}

void operation_fields_add(struct operation_fields *sum, const struct operation_fields *part)
{
	sum->kind |= part->kind;
	sum->address |= part->address;
	sum->source |= part->source;
	sum->latency |= part->latency;
	sum->target |= part->target;
	sum->outcomes |= part->outcomes;
}

static enum operation_kind kind_of_access(union perf_mem_data_src access)
{
	if (access.mem_op & PERF_MEM_OP_NA)
		return OPERATION_UNKNOWN;
	if (access.mem_op & PERF_MEM_OP_LOAD)
		return access.mem_op & PERF_MEM_OP_STORE ? OPERATION_LOAD_OR_STORE : OPERATION_LOAD;
	if (access.mem_op & PERF_MEM_OP_STORE)
		return OPERATION_STORE;
	if (access.mem_op & PERF_MEM_OP_PFETCH)
		return OPERATION_PREFETCH;
	return access.mem_op & PERF_MEM_OP_EXEC ? OPERATION_FETCH : OPERATION_UNKNOWN;
}

/* Drivers name the level by a number, by one of the older bits, or by both. */
static enum data_source level_of_access(union perf_mem_data_src access)
{
	static const enum data_source by_number[16][2] = {
		[LEVEL_L0] = {DATA_SOURCE_L0, DATA_SOURCE_REMOTE_CACHE},
		[PERF_MEM_LVLNUM_L1] = {DATA_SOURCE_L1, DATA_SOURCE_REMOTE_CACHE},
		[PERF_MEM_LVLNUM_L2] = {DATA_SOURCE_L2, DATA_SOURCE_REMOTE_CACHE},
		[PERF_MEM_LVLNUM_L3] = {DATA_SOURCE_L3, DATA_SOURCE_REMOTE_CACHE},
		[PERF_MEM_LVLNUM_L4] = {DATA_SOURCE_L4, DATA_SOURCE_REMOTE_CACHE},
		[PERF_MEM_LVLNUM_LFB] = {DATA_SOURCE_FILL_BUFFER, DATA_SOURCE_REMOTE_CACHE},
		[LEVEL_L2_MISS_BUFFER] = {DATA_SOURCE_FILL_BUFFER, DATA_SOURCE_REMOTE_CACHE},
		[LEVEL_MEMORY_SIDE_CACHE] = {DATA_SOURCE_CACHE, DATA_SOURCE_REMOTE_CACHE},
		[PERF_MEM_LVLNUM_ANY_CACHE] = {DATA_SOURCE_CACHE, DATA_SOURCE_REMOTE_CACHE},
		[PERF_MEM_LVLNUM_RAM] = {DATA_SOURCE_RAM, DATA_SOURCE_REMOTE_RAM},
		[PERF_MEM_LVLNUM_PMEM] = {DATA_SOURCE_PMEM, DATA_SOURCE_REMOTE_PMEM},
		[PERF_MEM_LVLNUM_CXL] = {DATA_SOURCE_CXL, DATA_SOURCE_REMOTE_CXL},
		[PERF_MEM_LVLNUM_IO] = {DATA_SOURCE_IO, DATA_SOURCE_IO},
		[LEVEL_UNCACHED] = {DATA_SOURCE_UNCACHED, DATA_SOURCE_UNCACHED},
	};
	static const struct {
		unsigned bits;
		enum data_source source;
	} by_bits[] = {
		{PERF_MEM_LVL_L1, DATA_SOURCE_L1},
		{PERF_MEM_LVL_LFB, DATA_SOURCE_FILL_BUFFER},
		{PERF_MEM_LVL_L2, DATA_SOURCE_L2},
		{PERF_MEM_LVL_L3, DATA_SOURCE_L3},
		{PERF_MEM_LVL_LOC_RAM, DATA_SOURCE_RAM},
		{PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, DATA_SOURCE_REMOTE_RAM},
		{PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, DATA_SOURCE_REMOTE_CACHE},
		{PERF_MEM_LVL_IO, DATA_SOURCE_IO},
		{PERF_MEM_LVL_UNC, DATA_SOURCE_UNCACHED},
	};
	enum data_source found = by_number[access.mem_lvl_num][access.mem_remote];

	if (found)
		return found;
	for (size_t i = 0; i < ARRAY_SIZE(by_bits); i++) {
		if (!(access.mem_lvl & by_bits[i].bits))
			continue;
		/* AMD's driver has set both for "L2 or L3". */
		if (found)
			return found <= DATA_SOURCE_L3 && by_bits[i].source <= DATA_SOURCE_L3
				       ? DATA_SOURCE_CACHE
				       : DATA_SOURCE_UNKNOWN;
		found = by_bits[i].source;
	}
	return found;
}

static enum snoop snoop_of_access(union perf_mem_data_src access)
{
	if (access.mem_snoop & PERF_MEM_SNOOP_HITM)
		return SNOOP_MODIFIED;
	if (access.mem_snoopx & (PERF_MEM_SNOOPX_PEER | PERF_MEM_SNOOPX_FWD))
		return SNOOP_PEER;
	if (access.mem_snoop & PERF_MEM_SNOOP_HIT)
		return SNOOP_HIT;
	if (access.mem_snoop & PERF_MEM_SNOOP_MISS)
		return SNOOP_MISS;
	return access.mem_snoop & PERF_MEM_SNOOP_NONE ? SNOOP_NONE : SNOOP_UNKNOWN;
}

static unsigned outcome_bits(enum outcome access, enum outcome miss, bool missed)
{
	return 1U << access | (unsigned)missed << miss;
}

struct operation operation_of_sample(const struct sample *sample)
{
	union perf_mem_data_src access = {.val = sample->data_source};
	enum data_source level = level_of_access(access);
	/* A level that was missed says only where the data was not. */
	bool missed = access.mem_lvl & PERF_MEM_LVL_MISS;
	struct operation operation = {
		.kind = kind_of_access(access),
		.source = missed ? DATA_SOURCE_UNKNOWN : level,
		.snoop = snoop_of_access(access),
		/* The kernel gives 0 where the event has none. */
		.has_address = sample->address,
		.address = sample->address,
		.latency = sample->weight,
	};

	if (level && level != DATA_SOURCE_CACHE && (level != DATA_SOURCE_L0 || !missed))
		operation.outcomes |= outcome_bits(OUTCOME_L1D_ACCESS, OUTCOME_L1D_MISS,
						   missed || level > DATA_SOURCE_L1);
	if (access.mem_dtlb & (PERF_MEM_TLB_HIT | PERF_MEM_TLB_MISS))
		operation.outcomes |= outcome_bits(OUTCOME_TLB_ACCESS, OUTCOME_TLB_MISS,
						   access.mem_dtlb & PERF_MEM_TLB_MISS);
	return operation;
}

struct operation operation_of_branch(const struct perf_branch_entry *branch)
{
	static const enum operation_kind kinds[16] = {
		[PERF_BR_COND] = OPERATION_CONDITIONAL,
		[PERF_BR_UNCOND] = OPERATION_JUMP,
		[PERF_BR_IND] = OPERATION_INDIRECT_JUMP,
		[PERF_BR_CALL] = OPERATION_CALL,
		[PERF_BR_COND_CALL] = OPERATION_CALL,
		[PERF_BR_IND_CALL] = OPERATION_INDIRECT_CALL,
		[PERF_BR_RET] = OPERATION_RETURN,
		[PERF_BR_COND_RET] = OPERATION_RETURN,
		[PERF_BR_SYSCALL] = OPERATION_SYSCALL,
		[PERF_BR_IRQ] = OPERATION_INTERRUPT,
		[PERF_BR_SYSRET] = OPERATION_KERNEL_RETURN,
		[PERF_BR_ERET] = OPERATION_KERNEL_RETURN,
	};

	return (struct operation){
		.kind = kinds[branch->type] ?: OPERATION_BRANCH,
		.outcomes = (unsigned)branch->mispred << OUTCOME_BRANCH_MISS,
		.prediction_unknown = !branch->mispred && !branch->predicted,
		.latency = branch->cycles,
		.target = branch->to,
	};
}

const char *operation_kind_name(enum operation_kind kind)
{
	static const char *const names[] = {
		[OPERATION_LOAD] = "load",
		[OPERATION_STORE] = "store",
		[OPERATION_LOAD_OR_STORE] = "load-or-store",
		[OPERATION_PREFETCH] = "prefetch",
		[OPERATION_FETCH] = "fetch",
		[OPERATION_OTHER] = "other",
		[OPERATION_BRANCH] = "branch",
		[OPERATION_CONDITIONAL] = "conditional",
		[OPERATION_JUMP] = "jump",
		[OPERATION_INDIRECT_JUMP] = "indirect-jump",
		[OPERATION_CALL] = "call",
		[OPERATION_INDIRECT_CALL] = "indirect-call",
		[OPERATION_RETURN] = "return",
		[OPERATION_SYSCALL] = "syscall",
		[OPERATION_INTERRUPT] = "interrupt",
		[OPERATION_KERNEL_RETURN] = "kernel-return",
	};

	return names[kind];
}

const char *data_source_name(enum data_source source)
{
	static const char *const names[] = {
		[DATA_SOURCE_L0] = "l0",
		[DATA_SOURCE_L1] = "l1",
		[DATA_SOURCE_FILL_BUFFER] = "fill-buffer",
		[DATA_SOURCE_L2] = "l2",
		[DATA_SOURCE_L3] = "l3",
		[DATA_SOURCE_L4] = "l4",
		[DATA_SOURCE_CACHE] = "cache",
		[DATA_SOURCE_RAM] = "ram",
		[DATA_SOURCE_PMEM] = "pmem",
		[DATA_SOURCE_CXL] = "cxl",
		[DATA_SOURCE_IO] = "io",
		[DATA_SOURCE_UNCACHED] = "uncached",
		[DATA_SOURCE_REMOTE_CACHE] = "remote-cache",
		[DATA_SOURCE_REMOTE_RAM] = "remote-ram",
		[DATA_SOURCE_REMOTE_PMEM] = "remote-pmem",
		[DATA_SOURCE_REMOTE_CXL] = "remote-cxl",
	};

	return names[source];
}

const char *snoop_name(enum snoop snoop)
{
	static const char *const names[] = {
		[SNOOP_NONE] = "none", [SNOOP_MISS] = "miss",	  [SNOOP_HIT] = "hit",
		[SNOOP_PEER] = "peer", [SNOOP_MODIFIED] = "hitm",
	};

	return names[snoop];
}
