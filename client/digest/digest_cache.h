/*
 * The user's digests of closed files, in a directory of bounded size. Nothing here fails: what
 * can't be read is missing, and what can't be written is not kept.
 */
#pragma once

#include "client/digest/grouping.h"

/* A hash of the file, of the program, and of all that decides the file's groups. */
struct cache_key {
	uint64_t words[2];
};

/* It starts an entry, and the digest follows. An entry is stored as one frame of zstd. */
struct cache_header {
	struct cache_key key;
	struct interval extent; /* the times that the file's samples cover */
};

struct digest_cache;

/* NULL if the user has none, or wants none. A bad $TRACERD_CACHE_SIZE is a warning. */
struct digest_cache *digest_cache_open(struct file_context *context,
				       const struct grouping *grouping);
void digest_cache_close(struct digest_cache *cache);

/* These two may be called from any thread. The file's reader is open. */

/* False for a file whose digest must not be kept. */
bool digest_cache_key(const struct digest_cache *cache, const struct planned_file *planned,
		      struct cache_key *ret);
/* *digest, which has been checked, lies in `entry`. */
bool digest_cache_load(const struct digest_cache *cache, const struct planned_file *planned,
		       const struct cache_key *key, struct buffer *entry, struct cursor *digest);

/* The largest digest that it takes. */
size_t digest_cache_size_max(const struct digest_cache *cache);
void digest_cache_store(struct digest_cache *cache, const struct cache_header *header,
			const struct buffer *digest);
void digest_cache_remove(struct digest_cache *cache, const struct cache_key *key);
