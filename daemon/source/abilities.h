/* What the kernel allows, found by asking it, and the clock that a session's events share. */
#pragma once

#include "common/host/auxtrace.h"
#include "common/host/limits.h"

struct abilities {
	struct host_limits limits;
	bool kernel_mode;		   /* events may count in the kernel */
	bool counts_lost;		   /* PERF_FORMAT_LOST */
	struct time_conversion conversion; /* valid when times are not CLOCK_MONOTONIC */
	const struct aux_driver *counter;  /* reads the counter that `conversion` converts */
};

struct error *abilities_probe(const struct host *host, struct abilities *ret) MUST_USE;
/* Moves to the kernel's own clock, the only one that a trace's timestamps can be converted to. */
struct error *abilities_use_counter(struct abilities *abilities, const struct host *host,
				    const struct aux_driver *driver) MUST_USE;

/* The time as records have it. */
uint64_t abilities_now(const struct abilities *abilities);
struct clock_pair abilities_clock_pair(const struct abilities *abilities);

/* An event that never counts, and only carries the records that it asks for. */
struct perf_event_attr dummy_attr(void);
struct event_spec sideband_spec(void);
