/* Finds out which file the store means by a build id. */
#pragma once

#include "common/binaries/store_claim.h"

#include <sys/stat.h>

struct binary;

/* Stands for one file in a claim's `origin`, for as long as the file is untouched. */
uint64_t stored_identity_origin(const struct stat *status);

/*
 * From the id's claim where that is current, and otherwise from the stored copy, with its code
 * unless the claim is `origin`'s own. False if the store has neither, and then `ret` is left alone.
 */
bool stored_identity_read(const struct binary *binary, const struct build_id *id, uint64_t origin,
			  struct store_claim *ret);
