/* The binary store for the targets that add language frames to a stack. */
#pragma once

#include "daemon/binaries/catalog.h"

static inline struct catalog *fuzz_catalog(void)
{
	static struct catalog *catalog;

	/* Nothing is pinned, so nothing is written there. */
	if (!catalog && catalog_open(&(struct catalog_config){"/tmp", .shared = true}, &catalog))
		abort();
	return catalog;
}
