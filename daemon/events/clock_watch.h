/*
 * Follows how the kernel converts the CPU's counter to the time of records. That changes when the
 * counter is reset, as it may be while the machine is suspended.
 */
#pragma once

#include "daemon/events/kernel_features.h"
#include "daemon/events/ring.h"

/* All zeros watches nothing. Only the thread that opened it may ask it. */
struct clock_watch {
	struct ring ring; /* the mapping keeps its event open */
};

/* Does nothing where the times of records do not come from a counter. */
struct error *clock_watch_open(struct clock_watch *watch, const struct host *host,
			       const struct kernel_features *features) MUST_USE;
void clock_watch_close(struct clock_watch *watch);

/* Whether the features' conversion is out of date. */
bool clock_watch_sees_reset(const struct clock_watch *watch,
			    const struct kernel_features *features);
