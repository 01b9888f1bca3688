/* Folded stacks: a line "comm;root;...;leaf VALUE" for each that has one. */
#pragma once

#include "client/profile/call_tree.h"

#include <stdio.h>

/* In the order of the tree's siblings. */
void folded_write(const struct call_tree *tree, FILE *out);
