/* Renews a session's archive cache once there are many files that it lacks. */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type archive_saver_policy;
