/*
 * Makes a digest of a file, a part at a time. Its groups are of samples that are alike byte for
 * byte but for their time and period, with no record between them that could change their meaning.
 * A group that has not grown for long is forgotten, so two of them may be alike too.
 * It needs no task table and no symbols, so any thread can run it.
 */
#pragma once

#include "client/digest/digest.h"
#include "client/digest/grouping.h"

/* One record of the file, so that a group can be taken apart again. */
struct occurrence {
	uint64_t time;
	uint32_t
		previous; /* in its group: the index plus 1. With 0, it is the digest's next item */
	uint32_t period;  /* of a sample that is not alone in its group */
};

/* A sample that has yet to be added to its group, which is being fetched from memory. */
struct pending_sample {
	size_t item; /* the group's offset in the digest, plus 1; 0 for none */
	size_t occurrence;
	struct tally tally;
};

struct condenser {
	const struct reading_plan *plan;
	const struct planned_file *planned;
	const struct grouping *grouping;
	struct perfdata_reader *reader; /* borrowed */
	size_t part_records;		/* how many a part may stand for */

	struct buffer digest; /* of the last part */
	VECTOR(struct occurrence) occurrences;
	struct interval extent; /* the times that the samples so far cover; `to` is 0 for none */
	bool ended;

	struct recent_group *recent; /* by the top bits of its hash */
	struct pending_sample pending[8];
	uint64_t pending_count, latest; /* so far; the time of a sample */
	struct flat_map changes; /* by thread, process or cgroup: the record that last changed it */
	uint64_t records, last_exit,
		last_global_change; /* each counts records other than samples */
};

/* False where samples can't repeat, or their stacks depend on binaries: they are read directly. */
bool condenser_suits(const struct perfdata_info *info);
/* Takes the first five members from `file`. The condenser is zeros, or has served another file. */
void condenser_begin(struct condenser *condenser, struct condenser file);
/* Replaces the digest with that of the next part. */
void condenser_run(struct condenser *condenser);
void condenser_clear(struct condenser *condenser);
