/* How each function's rate and share changed between two profiles, the largest real change first.
 */
#pragma once

#include "client/profile/change.h"

/* The tree has a column for each side. Prints on stdout. */
void difference_print(const struct call_tree *tree, size_t limit, bool json);
/* A sentence about functions that can't be matched, for the caller to free; or NULL. */
char *difference_describe_unmatched(const struct call_tree *tree);
