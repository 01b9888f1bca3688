/* Feeds a profile with sums that the server has made, one for each cell. */
#pragma once

#include "client/fleet/contents.h"
#include "client/fleet/stored_stacks.h"

/* A meter of the store's, and the profile's that it feeds. */
struct fed_meter {
	const struct contents_meter *stored;
	uint32_t index;
};

/* All zeros, with `stacks` set up, is empty. */
struct fleet_feeder {
	struct stored_stacks stacks;
	VECTOR(struct fed_meter) meters;
	struct strings labels; /* the store's name for each of the profile's */

	size_t rows;		 /* that the server gave */
	struct interval sampled; /* the buckets of those that passed, by the wall clock */
};

/* The profile has its meters and labels. It gets cells, and its summary the numbers of samples. */
struct error *fleet_feeder_read(struct fleet_feeder *feeder, struct clickhouse *server,
				struct scope *scope) MUST_USE;
void fleet_feeder_clear(struct fleet_feeder *feeder);
