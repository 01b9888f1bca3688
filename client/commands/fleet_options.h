/* The options that say where the fleet's store is. Each has a variable that stands in for it. */
#pragma once

#include "client/commands/verb.h"
#include "client/sources/fleet_address.h"

extern const struct verb_option fleet_option_table[];

struct error *fleet_options_parse(const struct invocation *invocation, struct fleet_address *ret)
	MUST_USE;
