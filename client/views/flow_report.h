/* report, for Intel PT: exact calls, instructions and times. */
#pragma once

#include "client/pt/flow.h"

struct flow_report_options {
	const char *by; /* the value of --by, already checked; NULL means "symbol" */
	bool tree, json;
};

/* Reads the flow, then starts the pager and prints the header and the rows on stdout. */
struct error *flow_report_print(struct flow *flow, const struct flow_report_options *options)
	MUST_USE;
