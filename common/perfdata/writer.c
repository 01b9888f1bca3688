#include "common/perfdata/writer.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/perfdata/compose.h"
#include "common/perfdata/writer_outline.h"

#include <zstd.h>

#define WRITE_SIZE (64 * KIB)
/* Records repeat their neighbours, so the fast levels gain little from a larger window. */
#define SMALL_WINDOW_LOG 17
#define LARGE_WINDOW_LOG 21
#define FAST_LEVELS 4
/* A larger table of matches costs more in cache misses than it saves in bytes. */
#define CACHED_HASH_LOG 16
#define HIGH_RATE 500 /* Hz */
#define EMPTY_ZSTD_BLOCK_SIZE 3

struct perfdata_writer {
	int fd;
	char *name;
	struct outline outline;
	ZSTD_CCtx *compressor; /* NULL when compression is off */
	struct buffer block;   /* records that wait to be compressed */
	struct buffer output;  /* bytes that wait to be written */
	uint64_t written;
	bool round_open;
	struct error *failure;
};

static void write_bytes(struct perfdata_writer *writer, const void *data, size_t size)
{
	if (writer->failure)
		return;
	if (file_write_at(writer->fd, data, size, writer->written))
		writer->written += size;
	else
		writer->failure = error_errno("Can't write %s", writer->name);
}

static void write_output(struct perfdata_writer *writer)
{
	write_bytes(writer, writer->output.data, writer->output.size);
	writer->output.size = 0;
}

static void compress_block(struct perfdata_writer *writer)
{
	struct buffer *output = &writer->output;

	if (!writer->block.size)
		return;

	size_t start = compose_begin(output, RECORD_COMPRESSED, 0);
	size_t room = ZSTD_compressBound(writer->block.size);
	ZSTD_inBuffer from = {.src = writer->block.data, .size = writer->block.size};
	ZSTD_outBuffer to = {.dst = buffer_reserve(output, room), .size = room};
	size_t left = ZSTD_compressStream2(writer->compressor, &to, &from, ZSTD_e_flush);

	if (left && !writer->failure)
		writer->failure = error_new(ERROR_FAILED, "Can't compress %s: %s.", writer->name,
					    ZSTD_getErrorName(left));
	output->size += to.pos;
	/* This record has no field for padding, but three zero bytes are an empty zstd block. */
	while ((output->size - start) % 8)
		buffer_add_zeros(output, EMPTY_ZSTD_BLOCK_SIZE);
	compose_end(output, start, NULL);
	writer->outline.packed_bytes += output->size - start;
	writer->outline.unpacked_bytes += writer->block.size;
	writer->block.size = 0;
	if (output->size >= WRITE_SIZE)
		write_output(writer);
}

static void add_notes(struct perfdata_writer *writer, const struct notes *notes)
{
	AUTO_CLEAR(buffer_clear) struct buffer record = {0};
	size_t start = compose_begin(&record, RECORD_NOTES, 0);

	notes_encode_addition(notes, &record);
	compose_end(&record, start, NULL);
	perfdata_writer_add_all(writer, &record);
}

/*
 * The samples a second and CPU that have call chains. 0 also where a fixed period, or stack
 * memory, may bring bytes too fast for anything but speed.
 */
static uint64_t call_chain_rate(const struct writer_config *config)
{
	uint64_t rate = 0;

	for (size_t i = 0; i < config->event_count; i++) {
		const struct perf_event_attr *attr = &config->events[i].attr;
		bool is_dummy =
			attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;

		if ((!attr->freq && !is_dummy) || attr->sample_type & PERF_SAMPLE_STACK_USER)
			return 0;
		if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
			rate += attr->sample_freq;
	}
	return rate;
}

/*
 * The fast levels try only the latest place that starts alike. Many chains start alike, and
 * trying several finds the one that goes on alike. Only a high rate is worth the memory for more.
 */
static void search_for_call_chains(ZSTD_CCtx *compressor, uint64_t rate)
{
	int window_log = rate < HIGH_RATE ? SMALL_WINDOW_LOG : LARGE_WINDOW_LOG;

	ZSTD_CCtx_setParameter(compressor, ZSTD_c_strategy, ZSTD_greedy);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_windowLog, window_log);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, MIN(window_log - 3, CACHED_HASH_LOG));
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_searchLog, 2);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 5);
}

static struct error *start_compressor(struct perfdata_writer *writer,
				      const struct writer_config *config)
{
	int level = config->compression;
	uint64_t rate = call_chain_rate(config);

	writer->compressor = ZSTD_createCCtx();
	if (!writer->compressor)
		return error_new(ERROR_FAILED, "Can't compress %s: out of memory.", writer->name);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, level);
	if (level <= FAST_LEVELS && rate)
		search_for_call_chains(writer->compressor, rate);
	else if (level <= FAST_LEVELS)
		ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, SMALL_WINDOW_LOG);
	return NULL;
}

struct error *perfdata_writer_open(int fd, const char *name, const struct writer_config *config,
				   struct perfdata_writer **ret)
{
	AUTO(perfdata_writer_free) struct perfdata_writer *writer = NEW(struct perfdata_writer);
	struct notes first = {.sequence = config->sequence,
			      .snapshot = config->snapshot,
			      .labels = config->labels,
			      .start = config->start.wall};

	writer->fd = fd;
	writer->name = xstrdup(name);
	outline_begin(&writer->outline, config, &writer->output);
	snprintf(first.session, sizeof(first.session), "%s", config->session);
	first.clocks.items = (struct clock_pair[]){config->start};
	first.clocks.count = 1;
	add_notes(writer, &first);
	if (config->compression)
		TRY(start_compressor(writer, config));
	TRY(perfdata_writer_flush(writer));
	*ret = MOVE(writer);
	return NULL;
}

void perfdata_writer_free(struct perfdata_writer *writer)
{
	ZSTD_freeCCtx(writer->compressor);
	outline_clear(&writer->outline);
	buffer_clear(&writer->block);
	buffer_clear(&writer->output);
	error_free(writer->failure);
	free(writer->name);
	free(writer);
}

/* perf reads the records that describe a trace only from the file itself. */
static bool may_compress(const struct perf_event_header *record)
{
	return record->size <= OUTLINE_BLOCK_SIZE &&
	       (record->type < RECORD_ATTR || record->type == RECORD_FINISHED_ROUND ||
		record->type == RECORD_NOTES);
}

void perfdata_writer_add(struct perfdata_writer *writer, const struct perf_event_header *record)
{
	outline_add(&writer->outline, record);
	writer->round_open = true;
	if (writer->compressor && may_compress(record)) {
		if (writer->block.size + record->size > OUTLINE_BLOCK_SIZE)
			compress_block(writer);
		buffer_add(&writer->block, record, record->size);
		return;
	}
	compress_block(writer);
	buffer_add(&writer->output, record, record->size);
	if (writer->output.size >= WRITE_SIZE)
		write_output(writer);
}

void perfdata_writer_add_all(struct perfdata_writer *writer, const struct buffer *records)
{
	for (size_t at = 0; at < records->size;) {
		const struct perf_event_header *record = (const void *)(records->data + at);

		perfdata_writer_add(writer, record);
		at += record->size;
	}
}

void perfdata_writer_add_aux(struct perfdata_writer *writer, const struct writer_aux *aux)
{
	size_t size = aux->size[0] + aux->size[1];
	struct auxtrace_record record = {
		.header = {.type = RECORD_AUXTRACE, .size = sizeof(record)},
		.size = ALIGN_UP(size, 8),
		.offset = aux->offset,
		.reference = aux->reference,
		.index = aux->index,
		.tid = aux->tid,
		.cpu = aux->cpu,
		.padding = (uint32_t)(ALIGN_UP(size, 8) - size),
	};

	if (!size)
		return;
	compress_block(writer);
	outline_add_aux(&writer->outline, &record, perfdata_writer_size(writer));
	buffer_add(&writer->output, &record, sizeof(record));
	for (size_t i = 0; i < ARRAY_SIZE(aux->size); i++) {
		if (writer->output.size + aux->size[i] < WRITE_SIZE) {
			buffer_add(&writer->output, aux->data[i], aux->size[i]);
			continue;
		}
		write_output(writer);
		write_bytes(writer, aux->data[i], aux->size[i]);
	}
	buffer_add_zeros(&writer->output, record.padding);
}

void perfdata_writer_end_round(struct perfdata_writer *writer)
{
	static const struct perf_event_header record = {.type = RECORD_FINISHED_ROUND,
							.size = sizeof(record)};

	if (writer->round_open)
		perfdata_writer_add(writer, &record);
	writer->round_open = false;
}

void perfdata_writer_note_gap(struct perfdata_writer *writer, const struct gap_note *gap)
{
	add_notes(writer, &(struct notes){.gaps = {(struct gap_note[]){*gap}, .count = 1}});
}

void perfdata_writer_note_clock(struct perfdata_writer *writer, const struct clock_pair *pair)
{
	add_notes(writer, &(struct notes){.clocks = {(struct clock_pair[]){*pair}, .count = 1}});
}

void perfdata_writer_note_binary(struct perfdata_writer *writer, const struct build_id *id)
{
	add_notes(writer, &(struct notes){.binaries = {(struct build_id[]){*id}, .count = 1}});
}

void perfdata_writer_note_kernel_text(struct perfdata_writer *writer, const struct build_id *id)
{
	perfdata_writer_note_binary(writer, id);
	add_notes(writer, &(struct notes){.kernel_text = *id});
}

struct error *perfdata_writer_flush(struct perfdata_writer *writer)
{
	compress_block(writer);
	write_output(writer);
	return writer->failure ? error_copy(writer->failure) : NULL;
}

struct error *perfdata_writer_finish(struct perfdata_writer *writer, const char *reason,
				     const struct clock_pair *end,
				     const struct trigger_note *trigger)
{
	struct notes *notes = &writer->outline.notes;

	perfdata_writer_end_round(writer);
	TRY(perfdata_writer_flush(writer));
	snprintf(notes->reason, sizeof(notes->reason), "%s", reason);
	notes->end = end->wall;
	VECTOR_PUSH(&notes->clocks, *end);
	if (trigger)
		notes->trigger = *trigger;
	if (!outline_finish(&writer->outline, writer->fd, writer->written, &writer->written))
		return error_errno("Can't write %s", writer->name);
	return NULL;
}

const struct error *perfdata_writer_failure(const struct perfdata_writer *writer)
{
	return writer->failure;
}

uint64_t perfdata_writer_size(const struct perfdata_writer *writer)
{
	return writer->written + writer->output.size;
}

const struct notes *perfdata_writer_notes(const struct perfdata_writer *writer)
{
	return &writer->outline.notes;
}
