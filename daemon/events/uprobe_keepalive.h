/*
 * Keeps inherited uprobes in every traced process.
 *
 * The kernel leaves a probe in a process only while some event names one of its tasks. It also
 * lets related tasks trade their inherited events when one takes the CPU from the other. So a task
 * can end with the events that name its sibling, and take the sibling's probes with it. Newer
 * kernels can be asked not to trade. On the others, each process gets a keepalive for each probe:
 * an event that never counts, and that is not traded since it is not inherited.
 */
#pragma once

#include "daemon/events/event_plan.h"

/* All zeros is empty. */
struct uprobe_keepalive {
	struct flat_map processes; /* by pid: its descriptors */
};

void uprobe_keepalive_clear(struct uprobe_keepalive *keepalive);

bool uprobe_keepalive_is_needed(const struct event_plan *plan);
/* Opens keepalives for the target's new processes, and closes those of the ones that have ended. */
struct error *uprobe_keepalive_update(struct uprobe_keepalive *keepalive,
				      const struct event_plan *plan, const struct target *target)
	MUST_USE;
