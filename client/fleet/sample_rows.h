/*
 * A profile's cells as rows of `pushed_samples`. Cells that differ only by thread and CPU share a
 * row, and are kept apart in its arrays, which most queries never read.
 */
#pragma once

#include "client/fleet/batch.h"
#include "client/fleet/pushed_file.h"

/* `profile` is one of the file's. Its stacks are added too. */
struct error *sample_rows_add(struct batch *batch, const struct pushed_file *file,
			      const struct profile *profile) MUST_USE;
