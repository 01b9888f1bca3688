/* Finds the binary that a mapping shows, among those in the catalog or by adding it. */
#pragma once

#include "daemon/binaries/catalog_private.h"

/*
 * A reference, or NULL for a mapping with nothing to keep. Unless it `may_wait`, it gives a
 * BINARY_PENDING where only a reader can tell.
 */
struct binary *mapping_binary(struct catalog *catalog, const struct mmap_record *mmap,
			      uint64_t wall_time, bool may_wait);
/* For a process's perf-PID.map. Never NULL. */
struct binary *jit_map_binary(struct catalog *catalog, int32_t pid, uint64_t wall_time);
