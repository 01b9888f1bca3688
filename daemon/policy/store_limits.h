/* Keeps the binary store within store-size, and within what max-size and min-free leave it. */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type store_limits_policy;

/* How much of max-size should stay free, so that new binaries fit without deleting recordings. */
uint64_t store_limits_headroom(const struct session_table *sessions);
