/* One file, ready to decode: its buffers, and the history that their trace is read against. */
#pragma once

#include "client/recording/recording.h"
#include "client/trace/history.h"
#include "client/trace/patches.h"
#include "client/trace/stream.h"

#include <stdio.h>

struct trace_file {
	struct recording_file *source;
	size_t index; /* in the recording */
	const struct trace_decoder *decoder;
	struct trace_setup setup;
	struct history *history;
	struct patches patches;
	VECTOR(struct stream) streams;
	struct flat_map stream_numbers; /* by CPU or thread: its stream's index plus 1 */
	FILE *spool; /* trace that can't be read from where the file has it, or NULL */
	uint64_t spool_size;
	uint64_t other_samples; /* that passed the filters */
};

/* Snapshots lose what they repeat by its bytes, in trace_file_trim, and not by its time. */
static inline const struct intervals *trace_file_times(const struct trace_file *file)
{
	return &file->source->planned->in_range;
}

static inline bool trace_file_takes_time(const struct trace_file *file, uint64_t time)
{
	return intervals_cover(trace_file_times(file), time, time);
}

/* Reads all of the file's records, and none of its trace. `decoder` is for the recording's type. */
struct error *trace_file_open(struct recording *recording, size_t index,
			      const struct trace_decoder *decoder, struct trace_file **ret)
	MUST_USE;
void trace_file_close(struct trace_file *file);
DEFINE_CLEANUP(struct trace_file, trace_file_close)

/* A CPU's stream, or with -1 a thread's. It is valid until the next one is asked for. */
struct stream *trace_file_stream(struct trace_file *file, int32_t cpu, int32_t tid);
/* Puts the bytes where they can be read again, and points the extent at them. */
struct error *trace_file_keep(struct trace_file *file, struct cursor bytes, struct extent *out)
	MUST_USE;

/* Drops what its snapshots repeat, of each other and of the file before, which may be NULL. */
struct error *trace_file_trim(struct trace_file *file, struct trace_file *previous) MUST_USE;
