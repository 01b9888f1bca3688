#include "daemon/sink/trace_snapshots.h"

#include "daemon/sink/trace_sync.h"

void trace_snapshots_clear(struct trace_snapshots *snapshots)
{
	VECTOR_EACH(copy, &snapshots->copies)
		buffer_clear(&copy->bytes);
	VECTOR_CLEAR(&snapshots->copies);
	trace_fragments_clear(&snapshots->fragments);
}

static void remove_copy(struct trace_snapshots *snapshots, size_t index)
{
	struct trace_snapshot *copy = &snapshots->copies.items[index];

	buffer_clear(&copy->bytes);
	memmove(copy, copy + 1, (--snapshots->copies.count - index) * sizeof(*copy));
}

void trace_snapshots_add(struct trace_snapshots *snapshots, const struct aux_chunk *chunk,
			 struct cursor data, size_t limit)
{
	struct trace_snapshot added = {.chunk = *chunk};
	size_t kept = 0;

	if (!data.left)
		return;
	for (size_t i = snapshots->copies.count; i--;) {
		const struct trace_snapshot *copy = &snapshots->copies.items[i];

		kept += copy->chunk.last ? copy->bytes.size : 0;
		if (copy->chunk.index == chunk->index || (copy->chunk.last && kept > limit))
			remove_copy(snapshots, i);
	}
	buffer_add(&added.bytes, data.at, data.left);
	VECTOR_PUSH(&snapshots->copies, added);
}

/* Returns the time from which the buffer's trace is whole. */
static uint64_t write_copy(struct trace_snapshots *snapshots, const struct trace_snapshot *copy,
			   struct file_writer *file_writer, uint64_t horizon, uint64_t now)
{
	const struct aux_chunk *chunk = &copy->chunk;
	struct trace_bytes bytes = {copy->bytes.data, copy->bytes.size, chunk->reference};
	struct trace_sync sync;

	if (!trace_first_sync_since(file_writer->plan, bytes, horizon, &sync))
		return horizon;

	struct writer_aux aux = {
		.index = chunk->index,
		.cpu = chunk->cpu,
		.tid = chunk->tid,
		.offset = chunk->offset + sync.start,
		.reference = chunk->reference,
		.data = {bytes.data + sync.start},
		.size = {bytes.size - sync.start},
	};

	if (file_writer->plan->aux->flush_interval)
		trace_fragments_write(&snapshots->fragments, file_writer->plan, file_writer, &aux,
				      now);
	else
		perfdata_writer_add_aux(file_writer->writer, &aux);
	if (!aux.offset)
		return 0;
	return sync.time ? sync.time : UINT64_MAX;
}

uint64_t trace_snapshots_write(struct trace_snapshots *snapshots, struct file_writer *file_writer,
			       uint64_t horizon, uint64_t now, int32_t tid)
{
	uint64_t whole_since = 0;

	VECTOR_EACH(copy, &snapshots->copies) {
		uint64_t since = write_copy(snapshots, copy, file_writer, horizon, now);

		file_writer_mention(file_writer, -1, copy->chunk.tid);
		if (file_writer->plan->config.per_cpu || copy->chunk.tid == tid)
			whole_since = MAX(whole_since, since);
	}
	for (size_t i = snapshots->copies.count; i--;)
		if (!snapshots->copies.items[i].chunk.last)
			remove_copy(snapshots, i);
	return whole_since;
}
