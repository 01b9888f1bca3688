/*
 * A claim says which file a store means by a build id. It keeps the id from a file that differs,
 * also while the store has no copy, and saves reading the copy where it has one. It is a line of
 * text that perf never looks at, and one that is lost or can't be written is no error.
 */
#pragma once

#include "common/binaries/fingerprint.h"
#include "common/binaries/store.h"

struct store_claim {
	struct fingerprint fingerprint;
	uint64_t origin; /* stands for the last file that was found to agree with it */
	uint64_t copy;	 /* the file_version of the stored copy that it describes, or 0 */
};

bool store_claim_read(const struct store *store, const struct build_id *id,
		      struct store_claim *ret);
/* False if there is one already. Of several programs that try at once, one succeeds. */
bool store_claim_add(struct store *store, const struct build_id *id,
		     const struct store_claim *claim);
void store_claim_replace(struct store *store, const struct build_id *id,
			 const struct store_claim *claim);
