#include "client/trace/trace_file.h"

#include "common/base/file.h"

/* Where a buffer was full, as an AUX record tells it. */
struct loss {
	int32_t cpu, tid;
	uint64_t offset, time;
	bool blocked, placed;
};

struct loader {
	struct trace_file *file;
	const struct reading_options *options;
	VECTOR(struct loss) losses;
	struct flat_map ends; /* by buffer: its last chunk so far */
};

static void loader_clear(struct loader *loader)
{
	VECTOR_CLEAR(&loader->losses);
	flat_map_clear(&loader->ends);
}

static uint64_t buffer_key(int32_t cpu, int32_t tid)
{
	return cpu >= 0 ? (uint64_t)cpu << 32 | UINT32_MAX
			: (uint64_t)UINT32_MAX << 32 | (uint32_t)tid;
}

struct stream *trace_file_stream(struct trace_file *file, int32_t cpu, int32_t tid)
{
	uint64_t number = flat_map_get(&file->stream_numbers, buffer_key(cpu, tid));

	if (!number) {
		VECTOR_PUSH(&file->streams,
			    (struct stream){.cpu = MAX(cpu, -1), .tid = cpu < 0 ? tid : -1});
		number = file->streams.count;
		flat_map_put(&file->stream_numbers, buffer_key(cpu, tid), number);
	}
	return &file->streams.items[number - 1];
}

struct error *trace_file_keep(struct trace_file *file, struct cursor bytes, struct extent *out)
{
	if (!file->spool)
		file->spool = tmpfile();
	if (!file->spool || !file_write_all(fileno(file->spool), bytes.at, bytes.left))
		return error_errno("Can't keep the trace of %s in a temporary file",
				   file->source->name);
	out->fd = fileno(file->spool);
	out->file_offset = file->spool_size;
	out->size = bytes.left;
	file->spool_size += bytes.left;
	return NULL;
}

/* A sample's trace may be inside compression, so it is set aside where it can be read again. */
static struct error *keep_sample_trace(struct loader *loader, const struct sample *sample)
{
	struct trace_file *file = loader->file;
	const struct record_origin *origin = &sample->origin;
	struct extent extent = {.tid = origin->tid, .starts_anew = true};

	TRY(trace_file_keep(file, sample->aux, &extent));
	if (origin->time)
		extent.reference = time_to_counter(&file->setup.conversion, origin->time);
	VECTOR_PUSH(&trace_file_stream(file, origin->cpu, origin->tid)->extents, extent);
	file->setup.snapshot = true;
	return NULL;
}

static struct error *take_sample(struct loader *loader, const struct perfdata_record *record)
{
	struct recording_file *source = loader->file->source;
	struct sample sample;

	if (!sample_parse(&record->event->attr, record->header, &sample))
		return NULL;
	loader->file->other_samples +=
		recording_file_takes_time(source, record->time) &&
		reading_options_take_event(loader->options, record->event->name) &&
		reading_options_take_task(loader->options,
					  task_table_find_thread(source->tasks, sample.origin.tid),
					  sample.origin.cpu);
	return sample.aux.left ? keep_sample_trace(loader, &sample) : NULL;
}

static void take_aux(struct loader *loader, const struct perfdata_record *record)
{
	struct cursor body = record_body(record->header);
	uint64_t offset = cursor_u64(&body), size = cursor_u64(&body), flags = cursor_u64(&body);
	struct record_origin origin;

	if (flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL) &&
	    record_parse_origin(&record->event->attr, record->header, &origin))
		VECTOR_PUSH(&loader->losses,
			    (struct loss){.cpu = loader->file->setup.per_cpu ? origin.cpu : -1,
					  .tid = origin.tid,
					  .offset = offset + size,
					  .time = origin.time,
					  .blocked = !(flags & PERF_AUX_FLAG_TRUNCATED)});
}

static struct error *read_records(struct loader *loader)
{
	struct trace_file *file = loader->file;
	const struct perfdata_record *record;

	while ((record = recording_file_next(file->source))) {
		if (!record->event)
			continue;
		if (!history_add(file->history, file->source->tasks, record) ||
		    !patches_add(&file->patches, record->header, record->time))
			perfdata_reader_reject(file->source->reader, record);
		else if (record->header->type == PERF_RECORD_SAMPLE)
			TRY(take_sample(loader, record));
		else if (file->decoder->take_record)
			file->decoder->take_record(&file->setup, record);
		else if (record->header->type == PERF_RECORD_AUX)
			take_aux(loader, record);
	}
	history_finish(file->history, file->source->tasks);
	return NULL;
}

/* Adds the chunk's bytes, cut wherever the buffer was full. */
static void add_extents(struct loader *loader, struct stream *stream,
			const struct perfdata_aux_chunk *chunk, struct extent rest)
{
	uint64_t offset = chunk->offset;

	VECTOR_EACH(loss, &loader->losses) {
		if (loss->placed || loss->offset - offset > rest.size ||
		    buffer_key(loss->cpu, loss->tid) != buffer_key(chunk->cpu, chunk->tid))
			continue;

		struct extent before = rest;

		loss->placed = true;
		before.size = loss->offset - offset;
		before.lost_after = true;
		before.blocked = loss->blocked;
		before.loss_time = loss->time;
		VECTOR_PUSH(&stream->extents, before);
		offset = loss->offset;
		rest.file_offset += before.size;
		rest.size -= before.size;
	}
	/* What is left after a loss may be only the chunk's padding. */
	if (offset == chunk->offset || rest.size > CHUNK_PADDING_MAX)
		VECTOR_PUSH(&stream->extents, rest);
}

static void add_chunk(struct loader *loader, struct perfdata_aux_chunk *chunk)
{
	uint64_t key = buffer_key(chunk->cpu, chunk->tid);
	const struct perfdata_aux_chunk *previous = flat_map_get_pointer(&loader->ends, key);
	struct stream *stream = trace_file_stream(loader->file, chunk->cpu, chunk->tid);
	struct extent extent = {.fd = perfdata_reader_fd(loader->file->source->reader),
				.file_offset = chunk->file_offset,
				.size = chunk->size,
				.reference = chunk->reference,
				.tid = chunk->tid,
				.starts_anew = true};

	if (previous && previous->index == chunk->index && stream->extents.count) {
		struct extent *last = VECTOR_LAST(&stream->extents);
		uint64_t padding = chunk_padding(previous, chunk);

		/* Padding would break a packet that straddles the two chunks. */
		if (padding <= CHUNK_PADDING_MAX && !last->lost_after) {
			last->size -= MIN(padding, last->size);
			extent.starts_anew = false;
		} else if (!loader->file->setup.snapshot) {
			last->lost_after = true;
		}
	}
	add_extents(loader, stream, chunk, extent);
	flat_map_put_pointer(&loader->ends, key, chunk);
}

static void add_chunks(struct loader *loader)
{
	struct perfdata_aux_chunks chunks = {0};

	perfdata_reader_list_aux(loader->file->source->reader, &chunks);
	VECTOR_EACH(chunk, &chunks)
		add_chunk(loader, chunk);
	VECTOR_CLEAR(&chunks);

	/* A loss is reported even when none of the trace around it is in this file. */
	VECTOR_EACH(loss, &loader->losses) {
		if (loss->placed)
			continue;

		struct stream *stream = trace_file_stream(loader->file, loss->cpu, loss->tid);

		VECTOR_PUSH(&stream->extents, (struct extent){.tid = loss->tid,
							      .starts_anew = true,
							      .lost_after = true,
							      .blocked = loss->blocked,
							      .loss_time = loss->time});
	}
}

struct error *trace_file_open(struct recording *recording, size_t index,
			      const struct trace_decoder *decoder, struct trace_file **ret)
{
	struct recording_file *source;

	TRY(recording_open_file(recording, index, &source));

	AUTO(trace_file_close) struct trace_file *file = NEW(struct trace_file);
	AUTO_CLEAR(loader_clear)
	struct loader loader = {.file = file, .options = recording_options(recording)};

	file->source = source;
	file->index = index;
	file->history = history_new();
	file->decoder = decoder;
	decoder->read_setup(source->info, &file->setup);
	TRY(read_records(&loader));
	if (source->info->aux_type == recording_aux_type(recording)) {
		if (file->setup.obstacle)
			return error_hint(error_new(ERROR_UNSUPPORTED,
						    "Can't decode %s: it was recorded with %s.",
						    source->name, file->setup.obstacle),
					  "Record without that term. 'tracectl dump' still shows "
					  "the packets.");
		if (decoder->find_streams)
			TRY(decoder->find_streams(file));
		else
			add_chunks(&loader);
	} else {
		VECTOR_EACH(stream, &file->streams)
			stream->extents.count = 0;
	}
	*ret = MOVE(file);
	return NULL;
}

void trace_file_close(struct trace_file *file)
{
	VECTOR_EACH(stream, &file->streams)
		stream_clear(stream);
	VECTOR_CLEAR(&file->streams);
	address_ranges_clear(&file->setup.ranges);
	flat_map_clear(&file->stream_numbers);
	if (file->decoder->clear_setup)
		file->decoder->clear_setup(&file->setup);
	free(file->setup.own);
	patches_clear(&file->patches);
	history_free(file->history);
	if (file->spool)
		fclose(file->spool);
	recording_file_close(file->source);
	free(file);
}

static struct extent *last_extent(struct trace_file *file, const struct stream *like)
{
	VECTOR_EACH(stream, &file->streams)
		if (stream->cpu == like->cpu && stream->tid == like->tid && stream->extents.count)
			return VECTOR_LAST(&stream->extents);
	return NULL;
}

struct error *trace_file_trim(struct trace_file *file, struct trace_file *previous)
{
	if (!file->setup.snapshot)
		return NULL;
	VECTOR_EACH(stream, &file->streams) {
		struct extent *earlier = previous ? last_extent(previous, stream) : NULL;

		VECTOR_EACH(extent, &stream->extents) {
			if (earlier && extent->starts_anew)
				TRY(extent_trim_overlap(file->decoder, earlier, extent));
			earlier = extent;
		}
	}
	return NULL;
}
