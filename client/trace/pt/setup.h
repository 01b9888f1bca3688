/* How a file's Intel PT was recorded: what its decoder needs to know. */
#pragma once

#include "client/trace/decoder.h"
#include "client/trace/pt/clock.h"

/* The `own` of a trace_setup. */
struct pt_setup {
	struct clock_rates rates;
	struct pt_errata errata; /* only those whose workarounds could harm another CPU are asked */
	bool has_branches, has_power_events;
	bool compresses_returns; /* a return may be a TNT bit */
};

void pt_setup_read(const struct perfdata_info *info, struct trace_setup *out);
bool pt_event_has_branches(const struct perf_event_attr *attr);
/* The record time of a TSC packet's value. `reference` is a nearby full counter, or 0. */
uint64_t pt_setup_time(const struct trace_setup *setup, uint64_t counter, uint64_t reference);
