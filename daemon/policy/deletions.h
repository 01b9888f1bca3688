/*
 * Notices files that others delete or move away, as operators and on-file programs do, so that
 * they are no longer listed or counted. Where inotify fails, the next start notices instead.
 */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type deletions_policy;
