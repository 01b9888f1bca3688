/*
 * Hands each closed file to the on-file program: at least once, in order within a session, and a
 * few sessions at a time. What still awaits it is one number in each session's saved state.
 */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type on_file_policy;
