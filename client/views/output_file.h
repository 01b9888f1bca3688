/* Where -o leads. A file that was there stays as it was until the new one is whole. */
#pragma once

#include "common/base/error.h"

#include <stdio.h>

/* All zeros is closed. */
struct output_file {
	FILE *stream;
	char *path, *temporary; /* NULL for stdout; a device or a pipe has no temporary */
	bool unnamed;		/* the temporary gets its name only once it is whole */
};

/* NULL or "-" is stdout. Refuses to replace a recording. */
struct error *output_file_open(const char *path, struct output_file *ret) MUST_USE;
struct error *output_file_commit(struct output_file *file) MUST_USE;
/* Drops what was not committed. */
void output_file_clear(struct output_file *file);
