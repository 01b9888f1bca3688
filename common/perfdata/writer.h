/*
 * Writes one perf.data file, in order, so that whatever part of it reaches the disk can be
 * repaired. Its records have COMPOSED_SAMPLE_TYPE.
 *
 * Adding to a file reports nothing. The first failure sticks, later additions are dropped, and
 * perfdata_writer_failure, _flush and _finish tell of it.
 */
#pragma once

#include "common/perfdata/totals.h"
#include "common/perfdata/writer_config.h"

struct perfdata_writer;
struct pool;

/* Bytes of one AUX buffer, in up to two pieces. They end between two packets. */
struct writer_aux {
	uint32_t index;
	int32_t cpu, tid;
	uint64_t offset, reference;
	const void *data[2];
	size_t size[2];
};

/* `fd` is an empty file, and stays the caller's. `name` is for messages. */
struct error *perfdata_writer_open(int fd, const char *name, const struct writer_config *config,
				   struct perfdata_writer **ret) MUST_USE;
void perfdata_writer_free(struct perfdata_writer *writer);
DEFINE_CLEANUP(struct perfdata_writer, perfdata_writer_free)

/* Until the next flush, it compresses on another thread. The caller owns the pool, or gives NULL.
 */
void perfdata_writer_use_pool(struct perfdata_writer *writer, struct pool *pool);

/* Any record but AUXTRACE. Its size is a multiple of 8. */
void perfdata_writer_add(struct perfdata_writer *writer, const struct perf_event_header *record);
void perfdata_writer_add_all(struct perfdata_writer *writer, const struct buffer *records);
void perfdata_writer_add_aux(struct perfdata_writer *writer, const struct writer_aux *aux);
/* Replaces the last `size` bytes of the trace that was last added. */
void perfdata_writer_correct_aux(struct perfdata_writer *writer, const void *data, size_t size);
/* The file gets totals if this is called for each of its samples. */
void perfdata_writer_add_total(struct perfdata_writer *writer, const struct totals_sample *sample);
/* FINISHED_ROUND, unless nothing was added since the last one. */
void perfdata_writer_end_round(struct perfdata_writer *writer);

/* These go into the notes, and reach the file at the next flush. */
void perfdata_writer_note_gap(struct perfdata_writer *writer, const struct gap_note *gap);
void perfdata_writer_note_clock(struct perfdata_writer *writer, const struct clock_pair *pair);
void perfdata_writer_note_binary(struct perfdata_writer *writer, const struct build_id *id);
void perfdata_writer_note_kernel_text(struct perfdata_writer *writer, const struct build_id *id);

/* Hands everything to the kernel, so that it outlives the process. */
struct error *perfdata_writer_flush(struct perfdata_writer *writer) MUST_USE;
/* Writes the features and the header, without fsync. `trigger` may be NULL. */
struct error *perfdata_writer_finish(struct perfdata_writer *writer, const char *reason,
				     const struct clock_pair *end,
				     const struct trigger_note *trigger) MUST_USE;

/* Borrowed, or NULL. */
const struct error *perfdata_writer_failure(const struct perfdata_writer *writer);
/* So far, without what waits to be compressed. */
uint64_t perfdata_writer_size(const struct perfdata_writer *writer);
/* So far, counting what has been added. */
const struct notes *perfdata_writer_notes(const struct perfdata_writer *writer);
