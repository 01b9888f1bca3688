/* Rings fill and triggers fire when the CPUs are busiest, so a collector must not wait for one. */
#pragma once

/*
 * For the calling thread, and not for those that it starts: a short time slice, with which it takes
 * a CPU as it wakes from Linux 6.12 on, and a larger share if it has the privilege.
 */
void collector_raise_priority(void);
