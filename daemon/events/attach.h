/* Opens an event set's events on the threads and CPUs of its target, and on those that come later.
 */
#pragma once

#include "daemon/events/event_set.h"

/* Opens everything, switched off. With `on_exec`, the kernel switches it on at the next exec. */
struct error *event_set_attach(struct event_set *set, const struct cpu_set *online, bool on_exec)
	MUST_USE;
/* For one more cgroup, while the set is open on others. */
struct error *event_set_attach_cgroup(struct event_set *set, const struct cpu_set *online,
				      const struct target_cgroup *cgroup) MUST_USE;
/* For CPUs that have come online. */
struct error *event_set_attach_cpus(struct event_set *set, const struct cpu_set *cpus) MUST_USE;
/* Gives buffers to the threads born since the last call, and appends those threads to `out`. */
struct error *event_set_follow(struct event_set *set, struct target_threads *out) MUST_USE;
