/* The places in a hardware trace where decoding can begin, found by their time. */
#pragma once

#include "daemon/sink/plan.h"

/* Bytes of one buffer, and the CPU's counter when they were copied. */
struct trace_bytes {
	const char *data;
	size_t size;
	uint64_t reference;
};

struct trace_sync {
	size_t start, end; /* offsets in the bytes */
	uint64_t time;	   /* as in records; 0 when the trace does not tell */
};

/* As in records; 0 when the counter can't be converted. */
uint64_t trace_counter_time(const struct sink_plan *plan, uint64_t counter);

/* One without a time passes either test. */
bool trace_first_sync_since(const struct sink_plan *plan, struct trace_bytes bytes, uint64_t time,
			    struct trace_sync *ret);
bool trace_last_sync_until(const struct sink_plan *plan, struct trace_bytes bytes, uint64_t time,
			   struct trace_sync *ret);
