/* libevent's timers, in nanoseconds. */
#pragma once

#include "common/base/units.h"

#include <event2/event.h>

/* Replaces any earlier setting. With 0 it runs once the descriptors have had their turn. */
static inline void timer_set(struct event *timer, uint64_t delay)
{
	struct timeval interval = {
		.tv_sec = (time_t)(delay / NS_PER_S),
		.tv_usec = (suseconds_t)(delay % NS_PER_S / NS_PER_US),
	};

	evtimer_add(timer, &interval);
}

/* Leaves a timer that is already set alone. */
static inline void timer_set_once(struct event *timer, uint64_t delay)
{
	if (!evtimer_pending(timer, NULL))
		timer_set(timer, delay);
}
