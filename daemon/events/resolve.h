/* Gives the events of a plan the probes and address filters that their specs name. */
#pragma once

#include "daemon/binaries/catalog.h"
#include "daemon/events/event_plan.h"

struct error *resolve_names(struct event_plan *plan, const struct target *target,
			    struct catalog *catalog) MUST_USE;
/* Takes the probe, in place of any that the event had. */
struct error *planned_event_set_probe(struct planned_event *event, const struct host *host,
				      struct probe *probe) MUST_USE;
