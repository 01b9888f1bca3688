/* When a collector does what: rounds, triggers, and looks at its target and the machine's CPUs. */
#pragma once

#include "daemon/collector/collector_private.h"

/* Sleeps until there is work, or until `wake_fd` is readable. Returns whether it is. */
bool collector_wait(struct collector *collector, int wake_fd);
/* Does what is due. Sets *ret_ending when the session has come to its end. */
struct error *collector_work(struct collector *collector, const char **ret_ending) MUST_USE;
