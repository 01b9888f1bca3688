/* Copies of overwritten AUX buffers, from their arrival until they go into a snapshot. */
#pragma once

#include "daemon/sink/trace_fragments.h"

struct trace_snapshot {
	struct aux_chunk chunk; /* without its data */
	struct buffer bytes;
};

/* All zeros is empty. */
struct trace_snapshots {
	VECTOR(struct trace_snapshot) copies; /* oldest first */
	struct trace_fragments fragments;
};

void trace_snapshots_clear(struct trace_snapshots *snapshots);

/* Copies of buffers that are gone serve every later snapshot, up to `limit` bytes of them. */
void trace_snapshots_add(struct trace_snapshots *snapshots, const struct aux_chunk *chunk,
			 struct cursor data, size_t limit);
/*
 * Writes each buffer from its first sync point since `horizon`, before which the records can't
 * explain a trace. Returns the time from which the trace of thread `tid` is whole.
 */
uint64_t trace_snapshots_write(struct trace_snapshots *snapshots, struct file_writer *file_writer,
			       uint64_t horizon, uint64_t now, int32_t tid);
