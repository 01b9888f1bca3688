/* Every verb, in the groups and the order of the help. */
#pragma once

#include "client/commands/verb.h"

struct verb_row {
	const char *heading; /* of the group that starts here; NULL inside a group */
	const struct verb *verb;
};

/* NULL past the last one. */
const struct verb_row *verb_row_at(size_t index);
struct error *verb_find(const char *name, const struct verb **ret) MUST_USE;
