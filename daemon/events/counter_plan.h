/* The part of a plan that is about counters: their rates, and what their samples hold. */
#pragma once

#include "daemon/events/planned_events.h"

/* The event of a session that names none. */
const char *counter_plan_default_event(const struct session_options *options);
/* Sets the event's period or frequency. */
struct error *counter_plan_set_rate(struct event_plan *plan, struct event_spec *spec,
				    const struct session_options *options) MUST_USE;
/* For a session's plan whose events are otherwise complete. */
struct error *counter_plan_finish(struct event_plan *plan, const struct target *target) MUST_USE;
/* Whether the kernel has since lowered its highest rate below an event's. The plan then follows. */
bool counter_plan_follow_rate_limit(struct event_plan *plan, const struct host *host);
