/* How a file's trace was recorded: what libipt and the clock conversion need to know. */
#pragma once

#include "client/trace/pt/address_ranges.h"
#include "common/perfdata/reader_info.h"

#include <intel-pt.h>

struct trace_setup {
	struct pt_config config; /* without a buffer */
	struct time_conversion conversion;
	bool timed;		 /* the trace has TSC packets, and they convert to record times */
	bool compresses_returns; /* a return may be a TNT bit */
	const char *obstacle;	 /* a term of the event that prevents decoding, or NULL */
	bool snapshot, per_cpu;
	struct address_ranges ranges;
};

/* Whatever the file leaves out gets the hardware's default. */
struct trace_setup trace_setup_from(const struct perfdata_info *info);
void trace_setup_clear(struct trace_setup *setup);
/* For libipt's decoders, which only read the bytes. */
struct pt_config trace_setup_config(const struct trace_setup *setup, const void *bytes,
				    size_t size);
/* The record time of a TSC packet's value. `reference` is a nearby full counter, or 0. */
uint64_t trace_setup_time(const struct trace_setup *setup, uint64_t counter, uint64_t reference);
