/*
 * Has tracectl push each closed file to the fleet's store, one at a time and oldest first. It holds
 * no file back from retention, so an outage of the store can't fill the disk and pause recording.
 */
#pragma once

#include "daemon/policy/policy.h"

extern const struct policy_type fleet_push_policy;
