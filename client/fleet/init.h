/* Creates and upgrades the tables on one server, and drops the days that have expired. */
#pragma once

#include "client/fleet/schema.h"

/* What is not given stays as an earlier run noted it. */
struct init_options {
	const char *cluster; /* or NULL */
	bool has_keep_for;
	uint64_t keep_for;
};

/* All zeros is empty. */
struct init_result {
	struct schema_info info;
	size_t dropped_days;
	bool expires; /* the server drops old days by itself */
};

/* It can be interrupted anywhere, and run again. The caller clears ret->info either way. */
struct error *fleet_init(struct clickhouse *server, const struct init_options *options,
			 struct init_result *ret) MUST_USE;
