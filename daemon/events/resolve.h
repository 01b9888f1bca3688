/* Gives the events of a plan the probes and address filters that their specs name. */
#pragma once

#include "daemon/binaries/catalog.h"
#include "daemon/events/event_plan.h"

struct error *resolve_names(struct event_plan *plan, const struct target *target,
			    struct catalog *catalog) MUST_USE;
