/* Folded stacks: a line "comm;root;...;leaf COUNT" for each, sorted. */
#pragma once

#include "client/views/export/stack_tree.h"

#include <stdio.h>

/* A ';' in a name becomes ':', as other tools that write the format have it. */
void folded_write(const struct stack_tree *tree, FILE *out);
