/* script --flow: the decoded Intel PT on stdout, a line for each instruction, branch or call. */
#pragma once

#include "client/trace/flow.h"

enum flow_lines { FLOW_CALLS, FLOW_BRANCHES, FLOW_INSTRUCTIONS };

/* The value of --flow. */
struct error *flow_lines_parse(const char *word, enum flow_lines *ret) MUST_USE;
/* A recording without Intel PT is an error that says so. */
struct error *flow_script_print(struct flow *flow, enum flow_lines lines, bool json) MUST_USE;
