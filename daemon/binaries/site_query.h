/* probe_sites_find, done by the child. */
#pragma once

#include "common/probes/site.h"
#include "daemon/binaries/catalog.h"

/* The query's `name` is the place. There is at least one site. */
struct error *catalog_find_sites(struct catalog *catalog, const struct function_query *query,
				 bool usdt, struct probe_sites *out) MUST_USE;
