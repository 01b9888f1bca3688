/*
 * Starts a configured session again after it has failed. What it lacked, such as a cgroup, a
 * program or a free PMU, often comes later, and nobody is there to notice.
 */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type retry_policy;
