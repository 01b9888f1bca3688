/*
 * Makes a digest of a file, a part at a time. Its groups are of samples that are alike byte for
 * byte but for their time and period, with no record between them that could change their meaning.
 * It needs no task table and no symbols, so any thread can run it.
 */
#pragma once

#include "client/digest/digest.h"
#include "client/digest/grouping.h"

/* One record of the file, so that a group can be taken apart again. */
struct occurrence {
	uint64_t time;
	uint32_t item;	 /* its item's offset in the digest */
	uint32_t period; /* the first of a group may have a larger one */
};

struct condenser {
	const struct reading_plan *plan;
	const struct planned_file *planned;
	const struct grouping *grouping;
	struct perfdata_reader *reader; /* borrowed */
	size_t part_records;		/* how many a part may stand for */

	/* The rest starts as zeros. */
	struct buffer digest; /* of the last part */
	VECTOR(struct occurrence) occurrences;
	struct interval extent; /* the times that the samples so far cover; `to` is 0 for none */
	bool ended;

	struct flat_map groups;	 /* by a hash: the item's offset plus 1 */
	struct flat_map changes; /* by thread, process or cgroup: the record that last changed it */
	uint64_t records, last_exit,
		last_global_change; /* each counts records other than samples */
};

/* False where samples can't repeat, or their stacks depend on binaries: they are read directly. */
bool condenser_suits(const struct perfdata_info *info);
/* Replaces the digest with that of the next part. */
void condenser_run(struct condenser *condenser);
void condenser_clear(struct condenser *condenser);
