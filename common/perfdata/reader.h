/*
 * Reads any perf.data in bounded memory: a file, a pipe, or perf's directory form. Nothing in the
 * input is trusted. Damage is not an error: the records before it are delivered, and a warning
 * names its offset.
 */
#pragma once

#include "common/base/error.h"
#include "common/perfdata/reader_info.h"
#include "common/perfdata/reader_names.h"
#include "common/perfdata/reader_record.h"

struct perfdata_reader;

/* One AUXTRACE record. */
struct perfdata_aux_chunk {
	uint64_t file_offset, size; /* of the payload, cut to what the file holds */
	uint64_t offset;	    /* in the life of its buffer */
	uint64_t reference;
	uint32_t index;
	int32_t tid, cpu;
};

struct perfdata_aux_chunks {
	struct perfdata_aux_chunk *items;
	size_t count, capacity;
};

/* `path` is a file, a FIFO, or a directory with a file "data" in it. */
struct error *perfdata_reader_open(const char *path, struct perfdata_reader **ret) MUST_USE;
/*
 * Takes `fd`, also on failure. `name` is for messages. A stream that announces AUX data is first
 * copied to a temporary file, so the AUX functions below work for every input.
 */
struct error *perfdata_reader_open_fd(int fd, const char *name, struct perfdata_reader **ret)
	MUST_USE;
void perfdata_reader_close(struct perfdata_reader *reader);
DEFINE_CLEANUP(struct perfdata_reader, perfdata_reader_close)

/* Once open, this has all that precedes the first kernel record, and all of a file's features. */
const struct perfdata_info *perfdata_reader_info(const struct perfdata_reader *reader);

/*
 * The next record, or NULL at the end. Use one of the two on a reader. The first gives every
 * record as it is stored, a compressed one before its contents. The second gives the kernel's
 * records alone, by time.
 */
const struct perfdata_record *perfdata_reader_next_stored(struct perfdata_reader *reader);
const struct perfdata_record *perfdata_reader_next(struct perfdata_reader *reader);

/* For a record that its user finds malformed. Only the first few become warnings. */
void perfdata_reader_reject(struct perfdata_reader *reader, const struct perfdata_record *record);
/* Whole sentences about the damage found so far. */
const struct strings *perfdata_reader_warnings(const struct perfdata_reader *reader);
/* Bytes read, and in all. The total is 0 for a stream. */
void perfdata_reader_progress(const struct perfdata_reader *reader, uint64_t *done,
			      uint64_t *total);

/* Whether a record among the kernel's has changed what `info` said when the file was opened. */
bool perfdata_reader_learnt_late(const struct perfdata_reader *reader);
/* Replaces `out` with the section of totals, unchecked. False if the file has none. */
bool perfdata_reader_load_totals(const struct perfdata_reader *reader, struct buffer *out);

/* For an AUXTRACE record that starts at `offset`. False if it is malformed. */
bool perfdata_reader_aux_chunk(const struct perfdata_reader *reader,
			       const struct perf_event_header *record, uint64_t offset,
			       struct perfdata_aux_chunk *ret);
/* Appends every AUXTRACE record, in file order. It does not disturb the reading of records. */
void perfdata_reader_list_aux(const struct perfdata_reader *reader,
			      struct perfdata_aux_chunks *out);
/* The file that a chunk's offset refers to, for pread or mmap from any thread. Borrowed. */
int perfdata_reader_fd(const struct perfdata_reader *reader);
