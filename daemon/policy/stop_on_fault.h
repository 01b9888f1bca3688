/* Ends a session that can't write. A private daemon's client would rather hear of that at once. */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type stop_on_fault_policy;
