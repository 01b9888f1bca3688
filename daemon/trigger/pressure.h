/*
 * Stall time over the last second. The kernel's own PSI triggers are refused or slowed for users
 * other than root, so this reads the running total on a timer.
 */
#pragma once

#include "daemon/events/target.h"

#define PRESSURE_READINGS 16

struct pressure_file {
	int fd;
	uint64_t stalled; /* as last read */
};

struct pressure {
	VECTOR(struct pressure_file) files;
	struct {
		uint64_t time, stalled;
	} readings[PRESSURE_READINGS]; /* oldest first */
	size_t count;
};

/* The target's cgroups, added together, if they have such files; else the machine. */
struct error *pressure_open(struct pressure *pressure, const struct target *target,
			    const char *resource) MUST_USE;
void pressure_close(struct pressure *pressure);

/* Whether it has passed the threshold. If so, counting starts afresh. */
bool pressure_passes(struct pressure *pressure, uint64_t threshold, uint64_t now);
