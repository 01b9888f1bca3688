/*
 * A flame graph as one SVG file. It is a finished picture where scripts don't run, as in a README;
 * elsewhere its script redraws it from the data that it carries, to zoom and search.
 */
#pragma once

#include "client/views/export/stack_tree.h"

#include <stdio.h>

/* The texts may hold anything. */
struct flame_graph {
	const struct stack_tree *tree;
	const char *title, *subtitle;
	const char *unit;
	/* A frame is as wide as the mean of its two shares, and coloured by how that changed. */
	bool differential;
};

void flame_graph_write(const struct flame_graph *graph, FILE *out);
