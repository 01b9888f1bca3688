#include "daemon/sink/trace_cutter.h"

#include "common/base/units.h"
#include "daemon/sink/trace_fragments.h"
#include "daemon/sink/trace_loan.h"
#include "daemon/sink/trace_sync.h"

/* No sync point is longer, so no more is kept while looking for one. */
#define SYNC_SIZE_MAX 256
/* A tail that grows past this without a sync point is given up. */
#define TAIL_SIZE_MAX (16 * MIB)

struct trace_buffer {
	struct writer_aux place; /* its `offset` is that of the tail */
	struct buffer tail;
	size_t sync_size; /* of the sync point that the tail starts with; 0 while there is none */
	uint64_t sync_time;
	bool in_file;	/* the current file holds the bytes before the tail */
	bool unsettled; /* the tail may be ahead of the records */
	bool gap_after, blocked, last;
	bool dropping; /* for want of a file */
};

struct trace_cutter {
	const struct sink_plan *plan;
	struct trace_context context;
	struct trace_fragments fragments;
	VECTOR(struct trace_buffer) buffers;
};

struct trace_cutter *trace_cutter_new(const struct sink_plan *plan)
{
	struct trace_cutter *cutter = NEW(struct trace_cutter);

	cutter->plan = plan;
	cutter->context.per_cpu = plan->config.per_cpu;
	return cutter;
}

void trace_cutter_free(struct trace_cutter *cutter)
{
	VECTOR_EACH(buffer, &cutter->buffers)
		buffer_clear(&buffer->tail);
	VECTOR_CLEAR(&cutter->buffers);
	trace_context_clear(&cutter->context);
	trace_fragments_clear(&cutter->fragments);
	free(cutter);
}

struct trace_context *trace_cutter_context(struct trace_cutter *cutter)
{
	return &cutter->context;
}

static struct trace_buffer *buffer_for(struct trace_cutter *cutter, const struct aux_chunk *chunk)
{
	VECTOR_EACH(buffer, &cutter->buffers)
		if (buffer->place.index == chunk->index)
			return buffer;
	VECTOR_PUSH(&cutter->buffers, (struct trace_buffer){.place = {.index = chunk->index,
								      .cpu = chunk->cpu,
								      .tid = chunk->tid}});
	return VECTOR_LAST(&cutter->buffers);
}

static struct trace_bytes tail_bytes(const struct trace_buffer *buffer)
{
	return (struct trace_bytes){buffer->tail.data, buffer->tail.size, buffer->place.reference};
}

static void tail_drop(struct trace_buffer *buffer, size_t size)
{
	buffer->tail.size -= size;
	buffer->place.offset += size;
	if (size)
		memmove(buffer->tail.data, buffer->tail.data + size, buffer->tail.size);
}

/* For bytes that are about to be written. False, with the loss counted, if there is no file. */
static bool has_file(struct trace_cutter *cutter, struct file_writer *file_writer,
		     struct trace_buffer *buffer, uint64_t now)
{
	if (!file_writer)
		cutter->plan->config.totals->aux_lost += !buffer->dropping;
	else if (buffer->dropping)
		file_writer_add_lost_trace(file_writer, &buffer->place, PERF_AUX_FLAG_TRUNCATED,
					   now);
	buffer->dropping = !file_writer;
	return file_writer;
}

/* Writes the start of the tail, and `more` after it. */
static void write_trace(struct trace_cutter *cutter, struct file_writer *file_writer,
			struct trace_buffer *buffer, size_t size, struct cursor more, uint64_t now)
{
	struct writer_aux aux = buffer->place;

	if ((!size && !more.left) || !has_file(cutter, file_writer, buffer, now))
		return;
	aux.data[0] = buffer->tail.data;
	aux.size[0] = size;
	aux.data[1] = more.at;
	aux.size[1] = more.left;
	file_writer_mention(file_writer, -1, aux.tid);
	perfdata_writer_add_aux(file_writer->writer, &aux);
	buffer->in_file = true;
}

static void start_at(struct trace_cutter *cutter, struct trace_buffer *buffer,
		     const struct trace_sync *sync, uint64_t now)
{
	buffer->sync_size = sync->end - sync->start;
	buffer->sync_time = sync->time ? sync->time : now;
	trace_context_prune(&cutter->context, buffer->place.cpu, buffer->place.tid,
			    buffer->sync_time);
}

/* Whatever precedes the first sync point can't be decoded. */
static void seek_sync(struct trace_cutter *cutter, struct trace_buffer *buffer, uint64_t now)
{
	struct trace_sync sync;
	uint64_t since = buffer->in_file
				 ? 0
				 : trace_context_horizon(&cutter->context, buffer->place.cpu,
							 buffer->place.tid);

	if (trace_first_sync_since(cutter->plan, tail_bytes(buffer), since, &sync)) {
		tail_drop(buffer, sync.start);
		start_at(cutter, buffer, &sync, now);
	} else {
		tail_drop(buffer, buffer->tail.size - MIN(buffer->tail.size, SYNC_SIZE_MAX));
	}
}

/* The tail is the end of a stretch of trace: nothing will continue it. */
static void end_stretch(struct trace_cutter *cutter, struct file_writer *file_writer,
			struct trace_buffer *buffer, uint64_t now)
{
	uint64_t time = trace_counter_time(cutter->plan, buffer->place.reference);

	if (buffer->sync_size)
		write_trace(cutter, file_writer, buffer, buffer->tail.size, (struct cursor){0},
			    now);
	tail_drop(buffer, buffer->tail.size);
	buffer_clear(&buffer->tail);
	if (buffer->gap_after && file_writer)
		file_writer_add_lost_trace(file_writer, &buffer->place,
					   buffer->blocked ? PERF_AUX_FLAG_PARTIAL
							   : PERF_AUX_FLAG_TRUNCATED,
					   time ? MIN(time, now) : now);
	buffer->sync_size = 0;
	buffer->gap_after = buffer->blocked = false;
}

static void give_up_tail(struct trace_cutter *cutter, struct file_writer *file_writer,
			 struct trace_buffer *buffer, uint64_t now)
{
	cutter->plan->config.totals->aux_lost += !buffer->gap_after;
	buffer->gap_after = true;
	end_stretch(cutter, file_writer, buffer, now);
}

void trace_cutter_add_fragment(struct trace_cutter *cutter, const struct perf_event_header *record)
{
	trace_fragments_add(&cutter->fragments, cutter->plan, record);
}

/* Their records have come, so the file has reached their time. */
static void write_fragments(struct trace_cutter *cutter, struct file_writer *file_writer,
			    const struct aux_chunk *chunk, struct cursor data, uint64_t now)
{
	struct trace_buffer *buffer = buffer_for(cutter, chunk);
	struct writer_aux aux = buffer->place;

	buffer->place.offset = aux.offset = chunk->offset;
	aux.reference = chunk->reference;
	aux.data[0] = data.at;
	aux.size[0] = data.left;
	if (data.left)
		has_file(cutter, file_writer, buffer, now);

	bool told_of_loss =
		trace_fragments_write(&cutter->fragments, cutter->plan, file_writer, &aux, now);

	buffer->place.offset += data.left;
	if (chunk->gap_after && !told_of_loss && file_writer)
		file_writer_add_lost_trace(file_writer, &buffer->place, PERF_AUX_FLAG_TRUNCATED,
					   now);
	if (chunk->last)
		trace_fragments_forget(&cutter->fragments, cutter->plan, &aux);
	buffer->last |= chunk->last;
}

void trace_cutter_add(struct trace_cutter *cutter, struct file_writer *file_writer,
		      const struct aux_chunk *chunk, struct cursor data, uint64_t now)
{
	if (cutter->plan->aux->flush_interval) {
		write_fragments(cutter, file_writer, chunk, data, now);
		return;
	}

	struct trace_buffer *buffer = buffer_for(cutter, chunk);
	struct trace_bytes bytes = {(const char *)data.at, data.left, chunk->reference};
	struct trace_sync sync;

	if (buffer->gap_after && data.left)
		end_stretch(cutter, file_writer, buffer, now);
	if (!buffer->tail.size && data.left)
		buffer->place.offset = chunk->offset;
	buffer->place.reference = MAX(buffer->place.reference, chunk->reference);
	/* Most bytes go to the file from where they are, without a stay in the tail. */
	if (buffer->sync_size && trace_last_sync_until(cutter->plan, bytes, now, &sync)) {
		write_trace(cutter, file_writer, buffer, buffer->tail.size,
			    cursor_slice(&data, sync.start), now);
		tail_drop(buffer, buffer->tail.size);
		buffer->place.offset += sync.start;
		start_at(cutter, buffer, &sync, now);
	}
	buffer_add(&buffer->tail, data.at, data.left);
	if (!buffer->sync_size)
		seek_sync(cutter, buffer, now);
	buffer->gap_after |= chunk->gap_after;
	buffer->blocked |= chunk->blocked;
	buffer->last |= chunk->last;
	buffer->unsettled = true;
}

void trace_cutter_add_lent(struct trace_cutter *cutter, struct file_writer *file_writer,
			   const struct aux_chunk *chunk, uint64_t now)
{
	struct trace_buffer *buffer = buffer_for(cutter, chunk);
	AUTO_CLEAR(buffer_clear) struct buffer copy = {0};
	struct cursor data = trace_loan_lock(chunk->loan);
	struct trace_bytes bytes = {(const char *)data.at, data.left, chunk->reference};
	struct trace_sync sync;
	bool continues = buffer->sync_size && !buffer->gap_after &&
			 trace_last_sync_until(cutter->plan, bytes, now, &sync);
	struct cursor ready = cursor_slice(&data, continues ? sync.start : 0);
	struct aux_chunk rest = *chunk;

	buffer_add(&copy, data.at, data.left);
	trace_loan_unlock(chunk->loan);
	if (ready.left) {
		buffer->place.reference = MAX(buffer->place.reference, chunk->reference);
		write_trace(cutter, file_writer, buffer, buffer->tail.size, ready, now);
		tail_drop(buffer, buffer->tail.size);

		const void *correction = trace_loan_correction(chunk->loan);

		if (correction && file_writer)
			perfdata_writer_correct_aux(file_writer->writer, correction, ready.left);
	}
	rest.offset += ready.left;
	trace_cutter_add(cutter, file_writer, &rest, cursor_over(copy.data, copy.size), now);
}

static void advance_buffer(struct trace_cutter *cutter, struct file_writer *file_writer,
			   struct trace_buffer *buffer, uint64_t now)
{
	struct trace_sync sync;

	buffer->unsettled = trace_counter_time(cutter->plan, buffer->place.reference) > now;
	if (!buffer->unsettled && (buffer->gap_after || buffer->last)) {
		end_stretch(cutter, file_writer, buffer, now);
	} else if (buffer->sync_size &&
		   trace_last_sync_until(cutter->plan, tail_bytes(buffer), now, &sync) &&
		   sync.start) {
		write_trace(cutter, file_writer, buffer, sync.start, (struct cursor){0}, now);
		tail_drop(buffer, sync.start);
		start_at(cutter, buffer, &sync, now);
	} else if (!buffer->unsettled && buffer->tail.size > TAIL_SIZE_MAX) {
		give_up_tail(cutter, file_writer, buffer, now);
	}
}

void trace_cutter_advance(struct trace_cutter *cutter, struct file_writer *file_writer,
			  uint64_t now)
{
	uint64_t lag_max = 2 * cutter->plan->aux->flush_interval;

	/* One CPU's fragment may hold another's trace, but all that is older than this has come. */
	if (lag_max && now > lag_max)
		trace_context_prune_all(&cutter->context, now - lag_max);
	for (size_t i = cutter->buffers.count; i--;) {
		struct trace_buffer *buffer = &cutter->buffers.items[i];

		if (buffer->unsettled)
			advance_buffer(cutter, file_writer, buffer, now);
		if (!buffer->last || buffer->unsettled)
			continue;
		/* A CPU may come back, and its lane may have done so already. */
		if (!cutter->context.per_cpu)
			trace_context_remove(&cutter->context, -1, buffer->place.tid);
		VECTOR_SWAP_REMOVE(&cutter->buffers, i);
	}
}

void trace_cutter_cut(struct trace_cutter *cutter, struct file_writer *file_writer, uint64_t now)
{
	VECTOR_EACH(buffer, &cutter->buffers) {
		uint64_t horizon = trace_context_horizon(&cutter->context, buffer->place.cpu,
							 buffer->place.tid);

		if (buffer->sync_size && buffer->sync_time < horizon)
			give_up_tail(cutter, file_writer, buffer, now);
		/* A decoder stops short of the last instructions unless it sees where they lead. */
		else if (buffer->in_file)
			write_trace(cutter, file_writer, buffer, buffer->sync_size,
				    (struct cursor){0}, now);
		buffer->in_file = false;
	}
}

void trace_cutter_drain(struct trace_cutter *cutter, struct file_writer *file_writer, uint64_t now)
{
	VECTOR_EACH(buffer, &cutter->buffers)
		end_stretch(cutter, file_writer, buffer, now);
}
