#include "client/trace/coresight/streams.h"

#include "client/trace/coresight/frames.h"
#include "client/trace/coresight/setup.h"
#include "common/base/units.h"

#define READ_SIZE (256 * KIB)

/* A fragment, or the part of one that a chunk holds. */
struct slice {
	struct fragment fragment;
	uint64_t file_offset;
	size_t order; /* among those of one time */
};

struct sorter {
	struct trace_file *file;
	struct coresight_setup *setup;
	bool per_cpu;
	struct perfdata_aux_chunks chunks;
	VECTOR(struct slice) slices;
	struct buffer window;
	struct frame_reader frames;
	bool wrapped;	       /* the fragment has had a barrier */
	bool begun[TRACE_IDS]; /* the run of frames has given that source an extent */
};

static void sorter_clear(struct sorter *sorter)
{
	VECTOR_CLEAR(&sorter->chunks);
	VECTOR_CLEAR(&sorter->slices);
	buffer_clear(&sorter->window);
	frame_reader_clear(&sorter->frames);
}

static int32_t buffer_of(const struct sorter *sorter, const struct fragment *fragment)
{
	return sorter->per_cpu ? fragment->cpu : fragment->tid;
}

static int compare_places(const void *left, const void *right, void *sorter)
{
	const struct fragment *a = left, *b = right;
	int32_t a_buffer = buffer_of(sorter, a), b_buffer = buffer_of(sorter, b);

	return (a_buffer > b_buffer) - (a_buffer < b_buffer)
		       ?: (a->end > b->end) - (a->end < b->end);
}

static int compare_times(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;

	return (a->fragment.time > b->fragment.time) - (a->fragment.time < b->fragment.time)
		       ?: (a->order > b->order) - (a->order < b->order);
}

/* The index of the first fragment that is in a later buffer than `place`, or ends after it. */
static size_t first_after(struct sorter *sorter, const struct fragment *place)
{
	size_t low = 0, high = sorter->setup->fragments.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_places(&sorter->setup->fragments.items[middle], place, sorter) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_slice(struct sorter *sorter, const struct perfdata_aux_chunk *chunk,
		      struct fragment part)
{
	if (part.start < part.end)
		VECTOR_PUSH(&sorter->slices,
			    (struct slice){part, chunk->file_offset + (part.start - chunk->offset),
					   sorter->slices.count});
}

/* Bytes whose AUX record was lost are taken to be like the fragment beside them. */
static void cut_chunk(struct sorter *sorter, const struct perfdata_aux_chunk *chunk)
{
	const struct coresight_setup *setup = sorter->setup;
	uint64_t end = chunk->offset + MIN(chunk->size, UINT64_MAX - chunk->offset);
	struct fragment part = {.end = chunk->offset, .cpu = chunk->cpu, .tid = chunk->tid};
	int32_t buffer = buffer_of(sorter, &part);

	for (size_t i = first_after(sorter, &part); i < setup->fragments.count && part.end < end;
	     i++) {
		const struct fragment *told = &setup->fragments.items[i];
		uint64_t reached = part.end;

		if (buffer_of(sorter, told) != buffer || told->start >= end)
			break;
		part = *told;
		part.start = reached;
		part.end = MAX(told->start, reached);
		part.flags &= PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;
		add_slice(sorter, chunk, part);
		part.start = part.end;
		part.end = MIN(told->end, end);
		part.flags = told->flags;
		add_slice(sorter, chunk, part);
	}
	part.start = part.end;
	part.end = end;
	part.flags &= PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;
	if (end - part.start > CHUNK_PADDING_MAX)
		add_slice(sorter, chunk, part);
}

static void cut_chunks(struct sorter *sorter)
{
	struct coresight_setup *setup = sorter->setup;

	perfdata_reader_list_aux(sorter->file->source->reader, &sorter->chunks);
	sorter->per_cpu = !sorter->chunks.count || sorter->chunks.items[0].cpu >= 0;
	if (setup->fragments.count)
		qsort_r(setup->fragments.items, setup->fragments.count, sizeof(struct fragment),
			compare_places, sorter);
	VECTOR_EACH(chunk, &sorter->chunks)
		cut_chunk(sorter, chunk);
	VECTOR_EACH(fragment, &setup->fragments)
		if (fragment->start == fragment->end && fragment->flags & PERF_AUX_FLAG_TRUNCATED)
			VECTOR_PUSH(&sorter->slices,
				    (struct slice){*fragment, 0, sorter->slices.count});
	VECTOR_SORT(&sorter->slices, compare_times);
}

/* `unit` is NULL when it is not known which one the bytes are from. */
static void add_extent(struct sorter *sorter, const struct fragment *fragment,
		       const struct trace_unit *unit, struct extent extent)
{
	int32_t cpu = unit ? unit->cpu : fragment->cpu;
	struct stream *stream =
		trace_file_stream(sorter->file, sorter->per_cpu ? cpu : -1, fragment->tid);

	extent.tid = !sorter->per_cpu || cpu == fragment->cpu ? fragment->tid : -1;
	extent.end_time = fragment->time;
	extent.unit = unit ? (uint32_t)(unit - sorter->setup->units.items) : 0;
	VECTOR_PUSH(&stream->extents, extent);
}

/* Moves what the frames have given so far into the streams. */
static struct error *deal_out(struct sorter *sorter, const struct fragment *fragment)
{
	for (uint8_t id = 0; id < TRACE_IDS; id++) {
		struct buffer *bytes = &sorter->frames.sources[id];

		if (!bytes->size)
			continue;

		/* Other sources than CPUs may use the sink. */
		const struct trace_unit *unit =
			coresight_unit_of_id(sorter->setup, id, fragment->cpu);
		struct extent extent = {.starts_anew = !sorter->begun[id],
					.lost_before = sorter->wrapped};

		/* Without the CPU in its records, a file can't say which unit got an id. */
		if (!unit && !sorter->per_cpu)
			unit = sorter->setup->units.items;
		if (unit) {
			TRY(trace_file_keep(sorter->file, cursor_over(bytes->data, bytes->size),
					    &extent));
			add_extent(sorter, fragment, unit, extent);
			/* A thread's stream is for any CPU, so only its last extent can go on. */
			if (!sorter->per_cpu)
				memset(sorter->begun, false, sizeof(sorter->begun));
			sorter->begun[id] = true;
		}
		bytes->size = 0;
	}
	return NULL;
}

static void begin_frames(struct sorter *sorter)
{
	sorter->frames.id = 0;
	memset(sorter->begun, false, sizeof(sorter->begun));
}

static struct error *add_frames(struct sorter *sorter, const struct slice *slice,
				const struct extent *whole)
{
	struct buffer *window = &sorter->window;

	begin_frames(sorter);
	for (uint64_t offset = 0; offset < whole->size; offset += READ_SIZE) {
		window->size = 0;
		TRY(extent_read(whole, offset, MIN(whole->size - offset, READ_SIZE), window));
		for (size_t at = 0; at + FRAME_SIZE <= window->size; at += FRAME_SIZE) {
			const uint8_t *frame = (const uint8_t *)window->data + at;

			if (!frame_is_barrier(frame)) {
				frame_reader_add(&sorter->frames, frame);
				continue;
			}
			TRY(deal_out(sorter, &slice->fragment));
			begin_frames(sorter);
			sorter->wrapped = true;
		}
		TRY(deal_out(sorter, &slice->fragment));
	}
	return NULL;
}

static struct error *add_to_streams(struct sorter *sorter, const struct slice *slice)
{
	const struct fragment *fragment = &slice->fragment;
	const struct trace_unit *unit = coresight_unit_of_cpu(sorter->setup, fragment->cpu);
	struct extent whole = {.fd = perfdata_reader_fd(sorter->file->source->reader),
			       .file_offset = slice->file_offset,
			       .size = fragment->end - fragment->start,
			       .starts_anew = true};

	sorter->wrapped = false;
	if (!(fragment->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW))
		TRY(add_frames(sorter, slice, &whole));
	else if (whole.size)
		add_extent(sorter, fragment, unit, whole);
	/* A sink that wraps loses its oldest bytes, and any other its newest. */
	if (fragment->flags & PERF_AUX_FLAG_TRUNCATED && !sorter->wrapped)
		add_extent(sorter, fragment, unit,
			   (struct extent){.starts_anew = true, .lost_after = true});
	return NULL;
}

struct error *coresight_find_streams(struct trace_file *file)
{
	AUTO_CLEAR(sorter_clear) struct sorter sorter = {.file = file, .setup = file->setup.own};
	const char *name = file->source->name;

	if (sorter.setup->fault)
		return error_hint(error_new(ERROR_UNSUPPORTED,
					    "Can't decode the CoreSight trace of %s: %s.", name,
					    sorter.setup->fault),
				  "Its other events can be chosen with --event.");
	TRY(error_context(etm_library_load(), "Can't decode the CoreSight trace of %s", name));
	cut_chunks(&sorter);
	VECTOR_EACH(slice, &sorter.slices)
		TRY(error_context(add_to_streams(&sorter, slice), "%s", name));
	VECTOR_CLEAR(&sorter.setup->fragments);
	return NULL;
}
