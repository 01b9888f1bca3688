/*
 * A flame graph as one SVG file. It is a finished picture where scripts don't run, as in a README;
 * elsewhere its script redraws it from the data that it carries, to zoom and search.
 */
#pragma once

#include "client/profile/call_tree.h"

#include <stdio.h>

/*
 * The texts may hold anything. With two columns in the tree, a frame is as wide as the mean of its
 * two shares, and coloured by how its rate changed.
 */
void flame_graph_write(const struct call_tree *tree, const char *heading, const char *subtitle,
		       FILE *out);
