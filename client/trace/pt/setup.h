/* How a file's Intel PT was recorded: what libipt and the clock conversion need to know. */
#pragma once

#include "client/trace/decoder.h"

#include <intel-pt.h>

/* The `own` of a trace_setup. */
struct pt_setup {
	struct pt_config config; /* without a buffer */
	bool compresses_returns; /* a return may be a TNT bit */
};

void pt_setup_read(const struct perfdata_info *info, struct trace_setup *out);
/* For libipt's decoders, which only read the bytes. */
struct pt_config pt_setup_config(const struct pt_setup *setup, const void *bytes, size_t size);
/* The record time of a TSC packet's value. `reference` is a nearby full counter, or 0. */
uint64_t pt_setup_time(const struct trace_setup *setup, uint64_t counter, uint64_t reference);
