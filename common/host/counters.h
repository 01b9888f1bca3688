/* What the machine's hardware counters take, found by opening them. */
#pragma once

#include "common/host/event_spec.h"
#include "common/host/host.h"

static inline bool event_is_hardware(const struct event_spec *event)
{
	return event->kind == EVENT_COUNTER && event->attr.type != PERF_TYPE_SOFTWARE;
}

/*
 * Settles what the event's text leaves to its PMU: the precision of ':P', and whether virtual
 * machines are left out. Some PMUs have no events for tasks, so `cpu_wide` says how it will be
 * used. False, with errno set, if the event opens in no form.
 */
bool counter_fit(const struct host *host, struct event_spec *event, bool cpu_wide);
/* Appends the names of the generic hardware and cache events that this machine has. */
void counters_list_generic(const struct host *host, struct strings *out);
