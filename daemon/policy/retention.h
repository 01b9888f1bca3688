/* Deletes the files that are beyond the keep-* limits and max-size, and that are not held. */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type retention_policy;
