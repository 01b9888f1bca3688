/* One file of a session, from its creation until it has its closed name. */
#pragma once

#include "common/perfdata/writer.h"
#include "daemon/sink/plan.h"
#include "daemon/storage/file_info.h"

struct segment {
	const struct sink_plan *plan;
	char name[FILE_NAME_SIZE]; /* once it is closed */
	char open_name[FILE_NAME_SIZE + sizeof(FILE_OPEN_SUFFIX)];
	int fd;
	struct perfdata_writer *writer; /* each binary in its notes has a pin */

	struct output_switch cut; /* why it ends, and when */
	struct clock_pair end;
	struct segment *prev, *next;
};

struct error *segment_create(const struct sink_plan *plan, uint64_t sequence,
			     const struct clock_pair *start, struct segment **ret) MUST_USE;
/* Drops the pins that no closed file has taken over. */
void segment_free(struct segment *segment);
/* Removes the file, too. */
void segment_discard(struct segment *segment);

/* What closing a file came to. Both `file` and `fault` may be set. */
struct segment_outcome {
	struct file_info *file; /* closed and durable, with a pin on each of its binaries */
	struct error *fault;	/* of the disk */
	struct error *warning;	/* a binary could not be stored */
	uint64_t lost;		/* samples that were added, and that the fault has cost */
	bool lost_trace;
};

/* Waits for the disk and the store. After a fault, it keeps what did reach the file. */
struct segment_outcome segment_close(struct segment *segment);
