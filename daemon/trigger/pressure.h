/*
 * Stall time over the last second. The kernel's own PSI triggers are refused or slowed for users
 * other than root, so this reads the running total on a timer.
 */
#pragma once

#include "daemon/events/target.h"

#define PRESSURE_READINGS 16

struct pressure {
	int fd;
	struct {
		uint64_t time, stalled;
	} readings[PRESSURE_READINGS]; /* oldest first */
	size_t count;
};

/* The target's cgroup if it has such a file, else the machine. */
struct error *pressure_open(struct pressure *pressure, const struct target *target,
			    const char *resource) MUST_USE;
void pressure_close(struct pressure *pressure);

/* Whether it has passed the threshold. If so, counting starts afresh. */
bool pressure_passes(struct pressure *pressure, uint64_t threshold, uint64_t now);
