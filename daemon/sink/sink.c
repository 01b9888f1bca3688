#include "daemon/sink/sink.h"

#include "daemon/binaries/catalog.h"
#include "daemon/runtimes/frame_reader.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/sink/clock_track.h"
#include "daemon/sink/pipeline.h"

#include <errno.h>
#include <stdio.h>
#include <sys/sysinfo.h>

/* A storm fills this in a fifth of a second. Memory is taken only as it is needed. */
#define QUEUE_SIZE (64 * MIB)
#define QUEUE_SIZE_PER_CPU (2 * MIB)
/* The sink's thread is woken for this many bytes. */
#define BATCH_SIZE MIB
/* Each flush ends a compressed block, which costs bytes and a write, so they are this far apart. */
#define FLUSH_INTERVAL (500 * NS_PER_MS)
/* A program that has just started may soon be overwritten, so its first samples do not wait. */
#define NEW_MAPPING_HASTE NS_PER_S

struct sink {
	struct sink_plan plan;
	struct queue queue;
	size_t queue_size;
	struct output_status status;
	struct publisher *publisher;
	struct pipeline pipeline;
	pthread_t thread;
	bool running;

	/* The collector's side. */
	struct batch *batch;
	struct clock_pair now;
	uint64_t flushed, hasty_until; /* CLOCK_MONOTONIC */
	bool unflushed;		       /* something has been handed over since */
};

static void *sink_run(void *argument)
{
	struct sink *sink = argument;

	pthread_setname_np(pthread_self(), "sink");
	/* New programs come and go there all the time. */
	if (sink->plan.config.frame_reader && sink->plan.config.cpu_wide)
		frame_reader_load(sink->plan.config.frame_reader);
	pipeline_run(&sink->pipeline, &sink->queue);
	return NULL;
}

DEFINE_CLEANUP(struct sink, sink_free)

struct error *sink_start(const struct sink_config *config, struct sink **ret)
{
	AUTO(sink_free) struct sink *sink = NEW(struct sink);

	queue_init(&sink->queue);
	pthread_mutex_init(&sink->status.lock, NULL);
	sink->status.deadline = UINT64_MAX;
	sink->status.next_sequence = config->first_sequence;
	sink->batch = NEW(struct batch);
	sink->now = config->start;
	sink->queue_size = MAX(QUEUE_SIZE, QUEUE_SIZE_PER_CPU * (unsigned)get_nprocs());
	/* Records wait while a snapshot is written, which takes longer for a larger ring. */
	if (config->options->mode == MODE_RING)
		sink->queue_size = MAX(sink->queue_size, config->options->ring_size);
	TRY(sink_plan_make(config, &sink->plan));
	TRY(publisher_start(&sink->plan, &sink->publisher));
	TRY(pipeline_open(&sink->pipeline,
			  (struct output_setup){.plan = &sink->plan,
						.publisher = sink->publisher,
						.status = &sink->status},
			  0));
	errno = pthread_create(&sink->thread, NULL, sink_run, sink);
	if (errno)
		return error_errno("Can't start a thread");
	sink->running = true;
	*ret = MOVE(sink);
	return NULL;
}

/* Leaves only what other threads may still ask about. */
static void sink_stop(struct sink *sink)
{
	queue_close(&sink->queue);
	if (sink->running)
		pthread_join(sink->thread, NULL);
	sink->running = false;
	if (sink->publisher)
		publisher_stop(MOVE(sink->publisher));
	pipeline_clear(&sink->pipeline);
}

void sink_free(struct sink *sink)
{
	if (!sink)
		return;
	sink_stop(sink);
	batch_free(sink->batch);
	queue_clear(&sink->queue);
	pthread_mutex_destroy(&sink->status.lock);
	sink_plan_clear(&sink->plan);
	free(sink);
}

static struct sink_command *add_command(struct sink *sink, enum command_kind kind)
{
	struct batch *batch = sink->batch;

	VECTOR_PUSH(&batch->commands,
		    (struct sink_command){.kind = kind, .position = batch->records.size});
	return VECTOR_LAST(&batch->commands);
}

static void hand_over(struct sink *sink, bool flush)
{
	sink->batch->flush = flush;
	sink->batch = queue_exchange(&sink->queue, sink->batch);
	sink->unflushed = !flush;
	if (flush)
		sink->flushed = sink->now.monotonic;
}

void sink_finish(struct sink *sink, enum file_reason reason, bool snapshot)
{
	if (snapshot || sink->plan.config.options->mode == MODE_STREAM)
		add_command(sink, COMMAND_LAST_SWITCH)->cut =
			(struct output_switch){.reason = reason};
	hand_over(sink, true);
	sink_stop(sink);
}

uint64_t sink_next_sequence(const struct sink *sink)
{
	return sink->status.next_sequence;
}

size_t sink_room(struct sink *sink)
{
	size_t used = sink->queue.bytes + batch_size(sink->batch);

	return sink->queue_size - MIN(sink->queue_size, used);
}

struct buffer *sink_batch(struct sink *sink)
{
	return &sink->batch->records;
}

struct perf_event_header *sink_add_mapping(struct sink *sink,
					   const struct perf_event_header *record)
{
	uint64_t time = composed_time(record);
	struct binary *binary = NULL;
	struct mmap_record mmap;

	if (mmap_record_parse(record, &mmap)) {
		binary = catalog_notice_mapping(sink->plan.config.catalog, &mmap,
						time ? clock_pair_at(&sink->now, time).wall : 0);
		/* What was there before the session comes before its events are switched on. */
		if (!time && sink->plan.config.frame_reader && runtimes_expected_from(mmap.path))
			frame_reader_load(sink->plan.config.frame_reader);
	}
	sink->hasty_until = sink->now.monotonic + NEW_MAPPING_HASTE;
	return batch_add_mapping(sink->batch, record, binary);
}

void sink_add_aux(struct sink *sink, const struct aux_chunk *chunk)
{
	struct trace_piece *piece = &add_command(sink, COMMAND_AUX)->aux;
	struct buffer *trace = &sink->batch->trace;

	*piece = (struct trace_piece){
		.chunk = *chunk, .position = trace->size, .size = chunk->size[0] + chunk->size[1]};
	if (chunk->loan) {
		sink->batch->lent += piece->size;
		piece->size = 0;
		return;
	}
	buffer_reserve(trace, piece->size);
	buffer_add(trace, chunk->data[0], chunk->size[0]);
	buffer_add(trace, chunk->data[1], chunk->size[1]);
}

void sink_add_gap(struct sink *sink, const char *cause, uint64_t start, uint64_t end)
{
	struct gap_note *gap = &add_command(sink, COMMAND_GAP)->gap;

	*gap = (struct gap_note){.start = start, .end = end};
	snprintf(gap->cause, sizeof(gap->cause), "%s", cause);
}

static void hand_over_if_due(struct sink *sink, uint64_t now)
{
	const struct batch *batch = sink->batch;
	bool has_news = batch_size(batch) || batch->commands.count > 1;

	if (now >= sink->status.deadline ||
	    ((has_news || sink->unflushed) && now - sink->flushed >= FLUSH_INTERVAL))
		hand_over(sink, true);
	else if (batch_size(batch) >= BATCH_SIZE || (has_news && now < sink->hasty_until))
		hand_over(sink, false);
}

static bool ends_with_round(const struct batch *batch)
{
	return batch->commands.count && VECTOR_LAST(&batch->commands)->kind == COMMAND_ROUND &&
	       VECTOR_LAST(&batch->commands)->position == batch->records.size;
}

void sink_end_round(struct sink *sink, const struct clock_pair *now)
{
	/* A round without records only moves the end of the one before. */
	if (!ends_with_round(sink->batch))
		add_command(sink, COMMAND_ROUND);
	VECTOR_LAST(&sink->batch->commands)->now = sink->now = *now;
	hand_over_if_due(sink, now->monotonic);
}

void sink_switch_output(struct sink *sink, const struct output_switch *cut)
{
	add_command(sink, COMMAND_SWITCH)->cut = *cut;
	hand_over(sink, true);
}

bool sink_rotation_is_due(const struct sink *sink, uint64_t monotonic)
{
	return sink->status.full || monotonic >= sink->status.deadline;
}

void sink_rotate_if_due(struct sink *sink)
{
	if (!sink_rotation_is_due(sink, sink->now.monotonic))
		return;
	add_command(sink, COMMAND_ROTATE_IF_DUE);
	hand_over(sink, true);
}

void sink_set_resting(struct sink *sink, bool resting)
{
	sink->status.resting = resting;
}

void sink_resume(struct sink *sink)
{
	add_command(sink, COMMAND_RESUME);
	hand_over(sink, true);
}

bool sink_open_file(struct sink *sink, struct file_info *ret)
{
	pthread_mutex_lock(&sink->status.lock);

	bool has_file = sink->status.has_file;

	if (has_file) {
		file_info_copy(ret, &sink->status.file);
		ret->end = clock_now(CLOCK_REALTIME);
	}
	pthread_mutex_unlock(&sink->status.lock);
	return has_file;
}
