/* Events in perf's syntax, turned into what perf_event_open takes. */
#pragma once

#include "common/host/event_spec.h"

/* Appends every event that the text names: lists, groups, globs, and one for each core PMU. */
struct error *event_parse(const struct host *host, const char *text, struct event_specs *out)
	MUST_USE;
void event_specs_clear(struct event_specs *specs);
