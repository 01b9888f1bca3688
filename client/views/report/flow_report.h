/* report, for Intel PT: exact calls, instructions and times. */
#pragma once

#include "client/trace/pt/flow.h"
#include "client/views/report/report.h"

/* Reads the flow, then starts the pager and prints the overview and the rows on stdout. */
struct error *flow_report_print(struct flow *flow, const struct report_options *options, bool tree)
	MUST_USE;
