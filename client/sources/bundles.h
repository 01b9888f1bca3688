/* Bundles as sources. Each is unpacked once, and stays so for as long as its binaries are in use.
 */
#pragma once

#include "client/sources/source_file.h"

struct scratch;

struct unpacked_bundle {
	char *path, *directory;
};

/* All zeros is empty. */
struct bundles {
	struct scratch *scratch; /* made for the first one */
	VECTOR(struct unpacked_bundle) unpacked;
};

/* Removes all that was unpacked. */
void bundles_clear(struct bundles *bundles);

/* An archive, or a directory into which one was unpacked. */
bool is_bundle(const char *path);
/* Appends its recordings, each with the part of `range` that the bundle has of it. */
struct error *bundles_add_files(struct bundles *bundles, const char *path, struct time_range range,
				struct source_files *out) MUST_USE;
