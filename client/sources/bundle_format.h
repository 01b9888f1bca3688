/*
 * A bundle is a tar archive, compressed with zstd, that is laid out like a data directory:
 *
 *   sessions/NAME/FILE    the recordings
 *   binaries/             a store, with plain directories in the place of its links
 *   tracerd-bundle.json   which recordings there are, and which part of each counts
 */
#pragma once

#include "common/base/units.h"

#define BUNDLE_VERSION 1
#define BUNDLE_MANIFEST "tracerd-bundle.json"
#define BUNDLE_SESSIONS "sessions/"
#define BUNDLE_STORE "binaries/"

/* The most that an archive of this size may take once it is unpacked, apart from its holes. */
static inline uint64_t bundle_expansion_limit(uint64_t archive_size)
{
	return 256 * MIB + 200 * archive_size;
}
