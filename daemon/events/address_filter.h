/*
 * Address filters for a hardware trace, in the syntax of `perf record --filter`:
 *
 *   filter|start|stop|tracestop PLACE [/ PLACE-OR-SIZE] [@ FILE], ...
 *
 * A place is a function, a number, or `*` for all of a file. Without a file it is in the kernel,
 * or in the target's own code when the kernel is not traced.
 */
#pragma once

#include "daemon/events/event_plan.h"
#include "daemon/events/function_lookup.h"

/* Turns the names into numbers: in the event's filter for the kernel, and its spec's for files. */
struct error *address_filter_translate(struct planned_event *event, const struct target *target,
				       struct catalog *catalog) MUST_USE;
