#include "common/perfdata/writer.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/perfdata/compose.h"
#include "common/perfdata/compressor.h"
#include "common/perfdata/writer_outline.h"

#define WRITE_SIZE (64 * KIB)

struct perfdata_writer {
	int fd;
	char *name;
	struct outline outline;
	struct compressor *compressor; /* NULL when compression is off */
	struct packed_records packed;
	struct buffer output; /* bytes that wait to be written */
	uint64_t written;
	uint64_t aux_end; /* the offset past the last trace bytes */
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

static void take_packed(struct perfdata_writer *writer)
{
	struct packed_records *packed = &writer->packed;

	if (!packed->bytes.size)
		return;
	if (packed->failure && !writer->failure)
		writer->failure = error_new(ERROR_FAILED, "Can't compress %s: %s.", writer->name,
					    packed->failure);
	writer->outline.packed_bytes += packed->bytes.size;
	writer->outline.unpacked_bytes += packed->unpacked_size;
	buffer_add(&writer->output, packed->bytes.data, packed->bytes.size);
	packed->bytes.size = packed->unpacked_size = 0;
	if (writer->output.size >= WRITE_SIZE)
		write_output(writer);
}

static void finish_compressing(struct perfdata_writer *writer)
{
	if (writer->compressor)
		compressor_flush(writer->compressor, &writer->packed);
	take_packed(writer);
}

static void add_notes(struct perfdata_writer *writer, const struct notes *notes)
{
	AUTO_CLEAR(buffer_clear) struct buffer record = {0};
	size_t start = compose_begin(&record, RECORD_NOTES, 0);

	notes_encode_addition(notes, &record);
	compose_end(&record, start, NULL);
	perfdata_writer_add_all(writer, &record);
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
	if (config->compression && !(writer->compressor = compressor_new(config)))
		return error_new(ERROR_FAILED, "Can't compress %s: out of memory.", name);
	TRY(perfdata_writer_flush(writer));
	*ret = MOVE(writer);
	return NULL;
}

void perfdata_writer_free(struct perfdata_writer *writer)
{
	compressor_free(writer->compressor);
	outline_clear(&writer->outline);
	buffer_clear(&writer->packed.bytes);
	buffer_clear(&writer->output);
	error_free(writer->failure);
	free(writer->name);
	free(writer);
}

void perfdata_writer_use_pool(struct perfdata_writer *writer, struct pool *pool)
{
	if (writer->compressor)
		compressor_use_pool(writer->compressor, pool);
}

/* perf reads the records that describe a trace only from the file itself. */
static bool may_compress(const struct perf_event_header *record)
{
	return record->size <= OUTLINE_BLOCK_SIZE && record->type != PERF_RECORD_AUX &&
	       record->type != PERF_RECORD_AUX_OUTPUT_HW_ID &&
	       (record->type < RECORD_ATTR || record->type == RECORD_FINISHED_ROUND ||
		record->type == RECORD_NOTES);
}

void perfdata_writer_add(struct perfdata_writer *writer, const struct perf_event_header *record)
{
	outline_add(&writer->outline, record);
	writer->round_open = true;
	if (writer->compressor && may_compress(record)) {
		compressor_add(writer->compressor, record, &writer->packed);
		take_packed(writer);
		return;
	}
	finish_compressing(writer);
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
	finish_compressing(writer);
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
	writer->aux_end = writer->written + writer->output.size;
	buffer_add_zeros(&writer->output, record.padding);
}

void perfdata_writer_correct_aux(struct perfdata_writer *writer, const void *data, size_t size)
{
	write_output(writer);
	if (!writer->failure && !file_write_at(writer->fd, data, size, writer->aux_end - size))
		writer->failure = error_errno("Can't write %s", writer->name);
}

void perfdata_writer_add_total(struct perfdata_writer *writer, const struct totals_sample *sample)
{
	totals_add(&writer->outline.totals, sample, &writer->outline.notes);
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
	finish_compressing(writer);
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
