/*
 * A profile's stacks as rows of `stacks` and `locations`. An id is a hash of the names and lines,
 * so every host gives the same code the same id, and no address is in it.
 */
#pragma once

#include "client/fleet/batch.h"
#include "client/profile/profile.h"

/* Adds the stacks that have a cell. Gives each node's id, for the caller to free. */
uint64_t *stack_rows_add(struct batch *batch, const struct profile *profile);
