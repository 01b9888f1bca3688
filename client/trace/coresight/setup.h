/* How a file's CoreSight trace was recorded: its CPUs' trace units, and what the kernel told. */
#pragma once

#include "client/trace/coresight/library.h"
#include "client/trace/decoder.h"

struct trace_unit {
	int32_t cpu;
	uint8_t trace_id;
	bool id_is_told; /* by the kernel. Otherwise the recorder has worked it out */
	uint32_t sink;	 /* ids may repeat from one sink to the next; 0 when unknown */
	struct etm_configuration configuration;
};

/* An AUX record: some bytes of a buffer that decode alone. */
struct fragment {
	uint64_t start, end; /* offsets in the life of the buffer */
	uint64_t time;	     /* at its end, or 0 */
	uint64_t flags;	     /* PERF_AUX_FLAG_ */
	int32_t cpu, tid;    /* that ended it, or -1 */
};

/* The `own` of a trace_setup. */
struct coresight_setup {
	const char *fault; /* why the trace can't be decoded, or NULL */
	bool snapshot;
	VECTOR(struct trace_unit) units;
	VECTOR(struct fragment) fragments;
};

void coresight_setup_read(const struct perfdata_info *info, struct trace_setup *out);
void coresight_setup_clear(struct trace_setup *setup);
void coresight_setup_take_record(struct trace_setup *setup, const struct perfdata_record *record);

/* NULL when there is none. */
const struct trace_unit *coresight_unit_of_cpu(const struct coresight_setup *setup, int32_t cpu);
/* The unit behind an id in a buffer that `cpu` filled, which may be -1. */
const struct trace_unit *coresight_unit_of_id(const struct coresight_setup *setup, uint8_t trace_id,
					      int32_t cpu);
