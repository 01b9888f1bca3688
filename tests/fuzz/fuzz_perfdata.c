/* A perf.data file, through the reader in both orders and into the task table. */
#include "client/recording/tracing_data.h"
#include "common/perfdata/notes.h"
#include "common/perfdata/reader.h"
#include "common/tasks/task_table.h"
#include "tests/fuzz/fuzz.h"

/* A few compressed bytes can stand for millions of records. */
#define RECORDS_MAX 100000

static void read_stored(struct perfdata_reader *reader)
{
	const struct perfdata_info *info = perfdata_reader_info(reader);
	AUTO_CLEAR(notes_clear) struct notes notes = {0};
	struct perfdata_aux_chunks chunks = {0};
	struct tracepoint_format format;

	for (int i = 0; i < RECORDS_MAX && perfdata_reader_next_stored(reader); i++)
		continue;
	perfdata_reader_list_aux(reader, &chunks);
	VECTOR_CLEAR(&chunks);
	if (info->notes.size)
		error_free(notes_decode(info->notes.data, info->notes.size, &notes));
	tracing_data_find(&info->tracing_data, info->events.items[0]->attr.config, &format);
}

static void read_by_time(struct perfdata_reader *reader)
{
	struct module_set *modules = module_set_new(&(struct module_hooks){0});
	struct task_table *tasks = task_table_new(modules);
	const struct perfdata_record *record;
	struct sample sample;

	for (int i = 0; i < RECORDS_MAX && (record = perfdata_reader_next(reader)); i++) {
		if (record->header->type == PERF_RECORD_SAMPLE &&
		    sample_parse(&record->event->attr, record->header, &sample))
			task_table_thread(tasks, sample.origin.pid, sample.origin.tid);
		else if (!task_table_apply(tasks, record->header, record->time))
			perfdata_reader_reject(reader, record);
	}
	task_table_free(tasks);
	module_set_free(modules);
}

static void read_with(void (*read_all)(struct perfdata_reader *reader), const uint8_t *data,
		      size_t size)
{
	AUTO(perfdata_reader_close) struct perfdata_reader *reader = NULL;
	AUTO(error_free)
	struct error *error = perfdata_reader_open_fd(fuzz_file(data, size), "input", &reader);

	if (!error)
		read_all(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_with(read_stored, data, size);
	read_with(read_by_time, data, size);
	return 0;
}
