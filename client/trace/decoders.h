/* The table of trace formats, with the decoders that this build has. */
#pragma once

#include "client/trace/decoder.h"
#include "common/base/error.h"

struct trace_format {
	uint32_t aux_type; /* in AUXTRACE_INFO */
	const char *pmu;   /* with which the names of its events start */
	const char *title;
	const char *library;		     /* that its decoder needs */
	const struct trace_decoder *decoder; /* NULL in a build without that */
};

/* NULL for AUX data of another kind. */
const struct trace_format *trace_format_find(uint32_t aux_type);
/* An error if this build can't decode it. */
struct error *trace_format_check(const struct trace_format *format) MUST_USE;
