/*
 * Puts a recording with raw stacks through a session's sink again, as fast as that takes it.
 *
 *   replay RECORDING FOLDER THREADS TIMES
 *
 * A first pass, into file 1 of the folder, fetches the unwind rules. The samples are then queued
 * so many times over, and go into file 2. It prints their number, and the seconds that they took.
 */
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/host/host.h"
#include "common/perfdata/reader.h"
#include "daemon/binaries/catalog.h"
#include "daemon/binaries/reader_child.h"
#include "daemon/sink/pipeline.h"
#include "daemon/sink/stack_source.h"
#include "daemon/storage/file_info.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define BATCH_SIZE MIB

struct replay {
	struct session_options options;
	struct session_totals totals;
	struct session_heartbeats heartbeats;
	VECTOR(struct event_spec) specs;
	VECTOR(struct sink_event) events;
	struct sink_config config;
	struct buffer records;

	struct sink_plan plan;
	struct output_status status;
	struct publisher *publisher;
	struct pipeline pipeline;
};

static void drop_notice(__attribute__((unused)) void *context, struct notice notice)
{
	if (notice.file)
		file_info_clear(notice.file);
	free(notice.file);
	log_and_free(LOG_WARNING, NULL, notice.error);
}

/* A file names a binary by its build id, where the kernel gives its inode. */
static void add_mapping(struct buffer *out, const struct perfdata_record *record)
{
	struct record_origin origin;
	struct mmap_record mmap;
	struct stat status;

	if (!mmap_record_parse(record->header, &mmap) ||
	    !record_parse_origin(&record->event->attr, record->header, &origin))
		return;
	if (stat(mmap.path, &status) == 0) {
		mmap.device_major = major(status.st_dev);
		mmap.device_minor = minor(status.st_dev);
		mmap.inode = status.st_ino;
	}
	mmap.build_id.size = 0;
	compose_mmap(out, &mmap, &origin);
}

static void load(struct replay *replay, struct perfdata_reader *reader)
{
	VECTOR_EACH(event, &perfdata_reader_info(reader)->events) {
		bool has_stacks = (*event)->attr.sample_type & PERF_SAMPLE_STACK_USER;

		VECTOR_PUSH(&replay->specs,
			    (struct event_spec){.name = (*event)->name, .attr = (*event)->attr});
		VECTOR_PUSH(&replay->events,
			    (struct sink_event){.stacks = stack_source_for(
							has_stacks ? STACKS_DWARF : STACKS_NONE)});
	}
	for (size_t i = 0; i < replay->specs.count; i++)
		replay->events.items[i].spec = &replay->specs.items[i];
	for (const struct perfdata_record *record; (record = perfdata_reader_next(reader));)
		if (record->header->type == PERF_RECORD_MMAP2)
			add_mapping(&replay->records, record);
		else
			buffer_add(&replay->records, record->header, record->header->size);
}

static struct batch *hand_over(struct replay *replay, struct queue *queue, struct batch *batch,
			       enum command_kind kind)
{
	struct sink_command command = {.kind = kind, .position = batch->records.size};

	if (kind == COMMAND_ROUND)
		command.now = replay->config.start;
	VECTOR_PUSH(&batch->commands, command);
	return queue_exchange(queue, batch);
}

/* Queues a file's worth, as the collector would, and gives the number of its samples. */
static size_t fill(struct replay *replay, struct queue *queue, size_t times, enum command_kind end)
{
	struct batch *batch = NEW(struct batch);
	struct mmap_record mmap;
	size_t samples = 0;

	for (size_t i = 0; i < times; i++)
		for (struct cursor rest = cursor_over(replay->records.data, replay->records.size);
		     rest.left;) {
			const struct perf_event_header *record = records_next(&rest);

			samples += record->type == PERF_RECORD_SAMPLE;
			if (record->type == PERF_RECORD_MMAP2 && mmap_record_parse(record, &mmap))
				batch_add_mapping(
					batch, record,
					catalog_notice_mapping(replay->config.catalog, &mmap, 0));
			else
				buffer_add(&batch->records, record, record->size);
			if (batch_size(batch) >= BATCH_SIZE)
				batch = hand_over(replay, queue, batch, COMMAND_ROUND);
		}
	batch_free(hand_over(replay, queue, batch, end));
	queue_close(queue);
	return samples;
}

static void play(struct replay *replay, size_t times, enum command_kind end)
{
	struct queue queue;

	queue_init(&queue);

	size_t samples = fill(replay, &queue, times, end);
	uint64_t began = clock_now(CLOCK_MONOTONIC);

	pipeline_run(&replay->pipeline, &queue);
	if (end == COMMAND_LAST_SWITCH)
		printf("%zu %f\n", samples,
		       (double)(clock_now(CLOCK_MONOTONIC) - began) / NS_PER_S);
	queue_clear(&queue);
}

static struct error *run(struct replay *replay, unsigned threads, size_t times)
{
	TRY(sink_plan_make(&replay->config, &replay->plan));
	TRY(publisher_start(&replay->plan, &replay->publisher));
	TRY(pipeline_open(&replay->pipeline,
			  (struct output_setup){.plan = &replay->plan,
						.publisher = replay->publisher,
						.status = &replay->status},
			  threads));
	play(replay, 1, COMMAND_SWITCH);
	play(replay, times, COMMAND_LAST_SWITCH);
	publisher_stop(replay->publisher);
	pipeline_clear(&replay->pipeline);
	sink_plan_clear(&replay->plan);
	return NULL;
}

static struct error *set_up_and_run(char **words)
{
	AUTO(perfdata_reader_close) struct perfdata_reader *reader = NULL;
	AUTO(catalog_close) struct catalog *catalog = NULL;
	AUTO_FREE char *store = xasprintf("%s/binaries", words[2]);
	AUTO_CLOSE int dir_fd = open(words[2], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct replay replay = {
		.status = {.lock = PTHREAD_MUTEX_INITIALIZER, .deadline = UINT64_MAX}};

	TRY(perfdata_reader_open(words[1], &reader));
	TRY(catalog_open(&(struct catalog_config){.store_path = store}, &catalog));

	struct host *host = host_new(NULL);

	load(&replay, reader);
	session_options_init(&replay.options);
	replay.options.rotate_size = replay.options.rotate_every = 0;
	replay.config = (struct sink_config){
		.session = "replay",
		.options = &replay.options,
		.host = host,
		.catalog = catalog,
		.dir_fd = dir_fd,
		.first_sequence = 1,
		.totals = &replay.totals,
		.notifier = {drop_notice, NULL, &replay.heartbeats},
		.events = replay.events.items,
		.event_count = replay.events.count,
		.per_cpu = true,
		.start = {NS_PER_S, NS_PER_S, clock_now(CLOCK_REALTIME)},
	};

	struct error *error =
		run(&replay, (unsigned)strtoul(words[3], NULL, 10), strtoul(words[4], NULL, 10));

	session_options_clear(&replay.options);
	buffer_clear(&replay.records);
	VECTOR_CLEAR(&replay.events);
	VECTOR_CLEAR(&replay.specs);
	host_destroy(host);
	return error;
}

int main(int count, char **words)
{
	if (count > 1 && text_equal(words[1], READER_FLAG))
		return reader_child_main();
	/* The daemon uses its batches again, so it does not spend its time unmapping them. */
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, -1);

	struct error *error = count == 5 ? set_up_and_run(words)
					 : error_new(ERROR_USAGE, "It takes four arguments.");

	log_and_free(LOG_ERR, NULL, error);
	return error != NULL;
}
