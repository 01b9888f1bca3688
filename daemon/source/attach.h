/* Opens a tap's events on the threads and CPUs of its target, and on those that come later. */
#pragma once

#include "daemon/source/tap.h"

/* Opens everything, switched off. With `on_exec`, the kernel switches it on at the next exec. */
struct error *tap_attach(struct tap *tap, const struct cpu_set *online, bool on_exec) MUST_USE;
/* For CPUs that have come online. */
struct error *tap_attach_cpus(struct tap *tap, const struct cpu_set *cpus) MUST_USE;
/* Gives channels to the threads born since the last call, and appends those threads to `out`. */
struct error *tap_follow(struct tap *tap, struct target_threads *out) MUST_USE;
