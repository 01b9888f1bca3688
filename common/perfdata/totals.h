/*
 * A closed file's sums by minute, thread name, cgroup, event and state, from which a chart can be
 * drawn without reading a sample. The section is a header and then, for each series, its struct,
 * its cgroup's path with a NUL, and its rows.
 */
#pragma once

#include "common/base/flat_map.h"
#include "common/base/units.h"
#include "common/perfdata/notes.h"
#include "common/perfdata/record.h"
#include "common/perfdata/tally.h"
#include "common/perfdata/wait.h"

#define TOTALS_VERSION 1
#define TOTALS_STEP (60 * NS_PER_S)

struct totals_header {
	uint64_t checksum; /* XXH3 of all that follows it */
	uint64_t version;
	uint64_t phase;	   /* how far into its minute the notes' first clock pair lies */
	uint64_t from, to; /* the first and the last time that any series covers, as in records */
};

struct totals_key {
	uint32_t event; /* its index in the file */
	int32_t tid;	/* of a thread that has no name; else 0 */
	char comm[TASK_NAME_SIZE];
	uint16_t state; /* enum wait_state */
	uint16_t idle;	/* 1 for a clock's samples in the idle loop */
};

struct totals_series {
	struct totals_key key;
	uint32_t row_count;
	struct tally tally;
};

/* A wait is divided among the minutes that it covers, and counts as a sample in the last. */
struct totals_row {
	int32_t minute; /* of the wall clock; 0 is that of the notes' first clock pair */
	uint32_t count;
	uint64_t sum;
};

/* Writing. */

/* All zeros is empty. */
struct totals {
	VECTOR(struct growing_series *) series;
	struct flat_map by_key;
	size_t rows;
	uint64_t samples; /* that have been added */
	bool overflowed;
};

struct totals_sample {
	struct totals_key key; /* all but `state` */
	const struct sample *data;
	const char *cgroup; /* NULL when unknown */
	bool is_wait;
};

void totals_clear(struct totals *totals);
/* False for an event whose samples say more than totals can, such as latencies. */
bool totals_can_hold(const struct perf_event_attr *attr);
/* `notes` has at least one clock pair. */
void totals_add(struct totals *totals, const struct totals_sample *sample,
		const struct notes *notes);
/* Appends the section; or nothing, unless it holds every sample that the notes count. */
void totals_encode(const struct totals *totals, const struct notes *notes, struct buffer *out);

/* Reading. */

struct totals_entry {
	struct totals_series series;
	const char *cgroup; /* "" when unknown */
	struct cursor rows;
};

/* False for a section that is damaged, or of another version. *rest is for totals_next. */
bool totals_open(const struct buffer *section, size_t event_count, struct totals_header *ret,
		 struct cursor *rest);
/* False at the end. */
bool totals_next(struct cursor *rest, struct totals_entry *ret);
