/*
 * Looks at the disk up to once a second while any session is active. It pauses sessions when the
 * disk is nearly full or failing, and resumes them when it is well again.
 */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type disk_monitor_policy;
