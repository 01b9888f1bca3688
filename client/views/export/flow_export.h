/* What export, diff and annotate take from Intel PT. Each of these reads the whole flow. */
#pragma once

#include "client/trace/pt/flow.h"
#include "client/recording/profile.h"
#include "client/views/annotate/annotation.h"

/*
 * Every call stack, with its comm, pid and tid. `samples` and `period` are the nanoseconds spent
 * in its leaf, or its instructions when the trace has no times: *ret_unit is "nanoseconds" or
 * "instructions".
 */
struct error *flow_export_profile(struct flow *flow, struct profile **ret, const char **ret_unit)
	MUST_USE;
/* How often each instruction ran. */
struct error *flow_export_annotation(struct flow *flow, struct annotation *annotation) MUST_USE;
