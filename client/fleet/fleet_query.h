/* From `fleet:` sources and the usual options to a profile. */
#pragma once

#include "client/fleet/clickhouse.h"
#include "client/profile/query.h"

/* For selection_options, whose `fleet.address` says where to connect. */
struct error *fleet_query(const struct selection_options *options,
			  const struct profile_needs *needs, struct code_tables *code,
			  struct profile **ret) MUST_USE;
/* The same, of a server that is open. */
struct error *fleet_query_server(struct clickhouse *server, const struct selection_options *options,
				 const struct profile_needs *needs, struct code_tables *code,
				 struct profile **ret) MUST_USE;
