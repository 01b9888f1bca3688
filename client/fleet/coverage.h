/* What the files in a scope say of themselves: their times, their losses and their gaps. */
#pragma once

#include "client/fleet/scope.h"

struct coverage {
	uint64_t hosts;
	uint64_t files_with_waits, multiplexed_files;
	struct interval sampled; /* from their first sample to their last, by the wall clock */
};

struct error *coverage_read(struct clickhouse *server, const struct scope *scope,
			    struct recording_summary *summary, struct coverage *ret) MUST_USE;
