/* The user's copies of the sessions whose files can't be read in place. */
#pragma once

#include "client/link/mirror.h"

/*
 * mirror_update into the cache, open file included, so request->directory is ignored. The store is
 * "binaries" beside the files. What the daemon has pruned is dropped.
 */
struct error *cache_update(struct link *link, const struct link_address *address,
			   const struct mirror_request *request, struct mirror_result *ret)
	MUST_USE;
/* Drops the copy of a session that has gone for good. */
void cache_forget(const struct link_address *address, const char *session);
