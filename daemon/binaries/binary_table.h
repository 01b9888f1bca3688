/* The catalog's binaries by key, and those of them that are idle. The caller holds its lock. */
#pragma once

#include "daemon/binaries/catalog_private.h"

struct subject binary_key_subject(const struct binary_key *key);

/* With one reference. New mappings can't find it. */
struct binary *binary_table_make(struct catalog *catalog, const struct binary_key *key,
				 const struct mmap_record *mmap);
/* The same, but it takes the place of any other with that key. */
struct binary *binary_table_add(struct catalog *catalog, const struct binary_key *key,
				const struct mmap_record *mmap);
struct binary *binary_table_find(const struct catalog *catalog, const struct binary_key *key);

/* Adds a reference. */
struct binary *binary_table_take(struct binary *binary);
/* Drops one. Returns a descriptor for the caller to close, or -1. */
int binary_table_release(struct binary *binary);
/* Frees every idle binary. */
void binary_table_clear(struct catalog *catalog);

static inline bool binary_table_has_room_for_descriptor(const struct catalog *catalog)
{
	return catalog->descriptors < catalog->descriptors_max;
}

/* Takes `*fd`, unless the binary has one. */
void binary_table_keep_descriptor(struct binary *binary, int *fd);
