#include "client/views/dump/dump.h"

#include "client/terminal/table.h"
#include "client/trace/flow.h"
#include "client/views/dump/dump_fields.h"
#include "client/views/dump/packet_dump.h"
#include "common/base/text.h"

#include <inttypes.h>

struct dump {
	const struct reading_options *options;
	bool stats, json;
	struct flat_map counts;	     /* by record type */
	struct packet_dump *packets; /* NULL without a trace */
	uint32_t aux_type;	     /* of the files whose packets are shown */
};

static void dump_clear(struct dump *dump)
{
	flat_map_clear(&dump->counts);
	if (dump->packets)
		packet_dump_free(dump->packets);
}

static void add_value(struct buffer *line, struct json_object *value)
{
	if (json_object_is_type(value, json_type_string)) {
		text_add_printable(line, json_object_get_string(value));
	} else if (json_object_is_type(value, json_type_object)) {
		json_object_object_foreach(value, key, member) {
			(void)key;
			buffer_add_text(line,
					line->size && line->data[line->size - 1] != ' ' ? " " : "");
			text_add_printable(line, json_object_get_string(member) ?: "");
		}
	} else {
		buffer_add_text(line, json_line(value));
	}
}

/* A list of objects takes a line for each. */
static void add_values(struct buffer *line, struct json_object *value, const char *separator)
{
	if (!json_object_is_type(value, json_type_array)) {
		add_value(line, value);
		return;
	}
	for (size_t i = 0; i < json_length(value); i++) {
		struct json_object *item = json_object_array_get_idx(value, i);

		buffer_add_text(line, json_object_is_type(item, json_type_object) ? "\n    "
				      : i					  ? separator
										  : "");
		add_value(line, item);
	}
}

/* Takes the object. A header has a line for each field, and a record one line in all. */
static void print_object(const struct dump *dump, struct json_object *taken, bool is_header)
{
	AUTO(json_object_put) struct json_object *object = taken;
	AUTO_CLEAR(buffer_clear) struct buffer line = {0};

	if (dump->json) {
		puts(json_line(object));
		return;
	}
	json_object_object_foreach(object, key, value) {
		if (!value)
			continue;
		if (line.size)
			buffer_printf(&line, is_header ? "\n  %s: " : " %s=", key);
		add_values(&line, value, is_header ? " " : ",");
	}
	puts(buffer_text(&line));
}

static void count(struct dump *dump, uint32_t type)
{
	flat_map_put(&dump->counts, type, flat_map_get(&dump->counts, type) + 1);
}

static bool has_packets(const struct dump *dump, const struct recording_file *file)
{
	return dump->packets && file->info->aux_type == dump->aux_type;
}

static struct error *show_chunk(struct dump *dump, const struct recording_file *file,
				const struct perfdata_aux_chunk *chunk)
{
	count(dump, RECORD_AUXTRACE);
	if (!dump->stats)
		print_object(dump, dump_describe_aux_chunk(chunk), false);
	return has_packets(dump, file) ? packet_dump_chunk(dump->packets, file->reader, chunk)
				       : NULL;
}

static void show_record(struct dump *dump, const struct recording_file *file,
			const struct perfdata_record *record)
{
	struct sample sample;

	count(dump, record->header->type);
	if (!dump->stats)
		print_object(dump, dump_describe_record(record), false);
	if (record->header->type != PERF_RECORD_SAMPLE)
		return;
	if (!sample_parse(&record->event->attr, record->header, &sample))
		perfdata_reader_reject(file->reader, record);
	else if (sample.aux.left && has_packets(dump, file))
		packet_dump_sample(dump->packets, sample.aux);
}

static struct error *show_stored(struct dump *dump, struct recording_file *file)
{
	for (const struct perfdata_record *record; (record = recording_file_next_stored(file));) {
		struct perfdata_aux_chunk chunk;

		if (record->header->type == RECORD_AUXTRACE &&
		    perfdata_reader_aux_chunk(file->reader, record->header, record->offset, &chunk))
			TRY(show_chunk(dump, file, &chunk));
		else
			show_record(dump, file, record);
	}
	return NULL;
}

/* The records that a recorder makes up name their task in the body alone. */
static int32_t thread_of(const struct perfdata_record *record, const struct record_origin *origin)
{
	struct comm_record comm;
	struct mmap_record mmap;
	uint32_t type = record->header->type;

	if (type == PERF_RECORD_COMM && comm_record_parse(record->header, &comm))
		return comm.tid;
	if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
	    mmap_record_parse(record->header, &mmap))
		return mmap.pid < 0 ? -1 : mmap.tid;
	return origin->tid;
}

static bool is_selected(const struct dump *dump, struct recording_file *file,
			const struct perfdata_record *record)
{
	struct record_origin origin;

	if (!record_parse_origin(&record->event->attr, record->header, &origin) ||
	    !recording_file_takes_time(file, record->time) ||
	    !planned_file_takes_tid(file->planned, origin.tid) ||
	    !recording_file_event(file, record->event)->event->selected)
		return false;

	const struct thread *thread =
		record->header->type == PERF_RECORD_SAMPLE
			? task_table_thread(file->tasks, origin.pid, origin.tid)
			: task_table_find_thread(file->tasks, thread_of(record, &origin));

	return reading_options_take_task(dump->options, thread, origin.cpu);
}

/* A chunk is left out when its own CPU or thread says so; nothing finer is known undecoded. */
static bool is_chunk_selected(const struct dump *dump, const struct recording_file *file,
			      const struct perfdata_aux_chunk *chunk)
{
	struct reading_options known = *dump->options;

	known.has_cpus &= chunk->cpu >= 0;
	if (chunk->cpu >= 0 || chunk->tid < 0)
		known.pids.count = known.tids.count = known.comms.count = 0;
	return reading_options_take_task(&known, task_table_find_thread(file->tasks, chunk->tid),
					 chunk->cpu);
}

static struct error *show_selected(struct dump *dump, struct recording_file *file)
{
	struct perfdata_aux_chunks chunks = {0};
	struct error *error = NULL;

	for (const struct perfdata_record *record; (record = recording_file_next(file));)
		/* A sample that was made from AUX data is none of the file's records. */
		if (!file->operation && is_selected(dump, file, record))
			show_record(dump, file, record);
	if (file->info->aux_type && (dump->packets || !dump->options->events.count))
		perfdata_reader_list_aux(file->reader, &chunks);
	VECTOR_EACH(chunk, &chunks)
		if (!error && is_chunk_selected(dump, file, chunk))
			error = show_chunk(dump, file, chunk);
	VECTOR_CLEAR(&chunks);
	return error;
}

static struct error *show_file(struct dump *dump, struct recording *recording, size_t index)
{
	AUTO(recording_file_close) struct recording_file *file = NULL;

	TRY(recording_open_file(recording, index, &file));
	if (!dump->stats) {
		print_object(dump, dump_describe_file(file), true);
		VECTOR_EACH(event, &file->info->events)
			print_object(dump, dump_describe_event(*event), false);
	}
	if (file->filtered)
		return show_selected(dump, file);
	return show_stored(dump, file);
}

static int compare_keys(const void *left, const void *right)
{
	const struct flat_slot *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

static struct json_object *record_counts(const struct dump *dump)
{
	struct json_object *counts = json_object_new_object();
	VECTOR(struct flat_slot) slots = {0};

	FLAT_MAP_EACH(slot, &dump->counts)
		VECTOR_PUSH(&slots, *slot);
	VECTOR_SORT(&slots, compare_keys);
	VECTOR_EACH(slot, &slots)
		json_set_u64(counts, dump_name_type((uint32_t)slot->key).text, slot->value);
	VECTOR_CLEAR(&slots);
	return counts;
}

static void print_counts(const char *title, struct json_object *counts)
{
	const struct table_column columns[] = {{title, false}, {"COUNT", true}};
	AUTO(table_destroy) struct table *table = table_new(columns, ARRAY_SIZE(columns));

	json_object_object_foreach(counts, name, value) {
		table_add(table, "%s", name);
		table_add(table, "%" PRIu64, json_object_get_uint64(value));
	}
	table_print(table, stdout);
}

static void print_stats(const struct dump *dump)
{
	AUTO(json_object_put) struct json_object *stats = json_object_new_object();
	struct json_object *records = record_counts(dump);
	struct json_object *packets =
		dump->packets ? packet_dump_counts(dump->packets) : json_object_new_object();

	json_set(stats, "records", records);
	json_set(stats, "packets", packets);
	if (dump->json) {
		terminal_print_json(stats);
		return;
	}
	print_counts("RECORD", records);
	if (json_object_object_length(packets)) {
		putchar('\n');
		print_counts("PACKET", packets);
	}
}

struct error *dump_print(struct recording *recording, bool stats, bool json)
{
	AUTO_CLEAR(dump_clear)
	struct dump dump = {
		.options = recording_options(recording),
		.stats = stats,
		.json = json,
		.aux_type = recording_aux_type(recording),
	};

	const struct trace_format *format = trace_format_find(dump.aux_type);

	if (format && format->decoder && format->decoder->scan_packets &&
	    flow_format_is_selected(recording, format))
		dump.packets = packet_dump_new(format->decoder, stats  ? PACKETS_COUNTED
								: json ? PACKETS_AS_JSON
								       : PACKETS_AS_TEXT);
	if (stats || !terminal_may_show_output())
		recording_begin_progress(recording);
	else
		terminal_page();
	for (size_t i = 0; i < recording_file_count(recording); i++)
		TRY(show_file(&dump, recording, i));
	recording_end_progress(recording);
	if (stats)
		print_stats(&dump);
	return NULL;
}
