/* Clears the store of the binaries that no file needs. */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type store_sweep_policy;

/* A sweep is under way or about to be. SESSIONS_STORE_SWEPT follows it. */
bool store_sweep_is_pending(const struct policies *policies);
