/* An ELF file that the daemon makes itself, and that may grow while it is needed. */
#pragma once

#include "common/base/buffer.h"

struct generated_file {
	/*
	 * Appends the whole file to `out` and returns true, if it has changed since the last call
	 * or if `always`. A thread of the store's calls it twice a second while the binary is
	 * pinned.
	 */
	bool (*render)(struct generated_file *file, bool always, struct buffer *out);
	/* With the last reference, under the catalog's lock. */
	void (*destroy)(struct generated_file *file);
};
