/* Where `record` puts its file. Until the end, that grows in a hidden directory beside it. */
#pragma once

#include "client/record/interrupts.h"

struct output {
	const char *path; /* borrowed */
	char *workspace;  /* absolute */
	char *binaries;	  /* ~/.debug, or NULL if that can't be written */
	bool special;	  /* a device, pipe or descriptor, which is written to, not replaced */
	bool keep;	  /* the workspace holds a recording that is nowhere else */
};

struct error *output_prepare(struct output *output, const char *path) MUST_USE;
/* For a recording that goes nowhere: only a workspace. */
struct error *output_prepare_temporary(struct output *output) MUST_USE;
/* An older file becomes PATH.old. */
struct error *output_make_way(const struct output *output) MUST_USE;
/* Moves a file out of the workspace. One after the first, which has `index` 0, gets a number. */
struct error *output_publish(const struct output *output, const char *source, size_t index,
			     struct interrupts *interrupts) MUST_USE;
void output_clear(struct output *output);
