/*
 * All of a file but its records: the head that precedes them, and the ending that is worked out
 * from them. The writer and the repair share it, so a repaired file ends as any other does.
 *
 * The head holds the header, the ids, the attrs and then a preamble, which no reader of perf.data
 * looks at: the features that are known from the start. The ending's table points back to them.
 */
#pragma once

#include "common/perfdata/totals.h"
#include "common/perfdata/writer_config.h"

/* No compressed record holds more than this, and each holds whole records. */
#define OUTLINE_BLOCK_SIZE (60 * 1024UL)
/* perf skips this obsolete type. Its body is a notes section that adds to the earlier ones. */
#define RECORD_NOTES RECORD_EVENT_TYPE

struct auxtrace_record {
	struct perf_event_header header;
	uint64_t size; /* of the bytes that follow the record, with their padding */
	uint64_t offset, reference;
	uint32_t index;
	int32_t tid, cpu;
	uint32_t padding; /* how much of `size` is; perf calls this field reserved */
};

struct outline_binary;

struct outline {
	struct perfdata_header header; /* as in an unfinished file */
	struct perfdata_section early[FEATURE_PMU_CAPS + 1];
	int32_t compression;
	VECTOR(struct perf_event_attr) attrs;

	struct notes notes;
	bool has_trace;	      /* it describes one, of which it may hold no bytes */
	struct totals totals; /* the writer's user adds to them; a repair leaves them empty */
	uint64_t first_sample, last_sample, last_time; /* times, as in records */
	uint64_t packed_bytes, unpacked_bytes;
	struct outline_binary *binaries;
	VECTOR(struct perfdata_section) aux_index;
};

/* Starts an outline, and appends the head of its file. */
void outline_begin(struct outline *outline, const struct writer_config *config,
		   struct buffer *head);
/* Starts an outline from the head of a file. An error's `number` is 0 if the head is cut short. */
struct error *outline_load(struct outline *outline, int fd) MUST_USE;
void outline_clear(struct outline *outline);

/* Takes a record into account. It holds `size` bytes; nothing else about it is trusted. */
void outline_add(struct outline *outline, const struct perf_event_header *record);
void outline_add_aux(struct outline *outline, const struct auxtrace_record *record,
		     uint64_t file_offset);

/* Ends the file after the records that stop at `data_end`. Gives its size, also on failure. */
bool outline_finish(struct outline *outline, int fd, uint64_t data_end, uint64_t *size) MUST_USE;
