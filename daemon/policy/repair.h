/* Repairs the files that a failing disk has left open, once it works again. */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type repair_policy;
