/* Writes the metrics to a file: soon after each change, and now and then while anything records. */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type metrics_file_policy;
