/* Rotating files. After a disk fault there is no file, and samples are counted and dropped. */
#include "daemon/sink/clock_track.h"
#include "daemon/sink/kernel_changes.h"
#include "daemon/sink/output.h"
#include "daemon/sink/trace_cutter.h"

/* What another thread is compressing is not counted yet, so a small file would overshoot. */
#define POOLED_SIZE_MIN (16 * MIB)

struct stream {
	struct sink_output output;
	struct output_setup setup;
	const struct session_options *options;
	struct task_table *tasks;
	struct kernel_changes kernel_changes;
	struct trace_cutter *cutter; /* NULL without a hardware trace */
	struct clock_pair now;

	struct segment *segment; /* NULL after a disk fault */
	struct file_writer file_writer;
	uint64_t size_limit;

	/* What waits for the next file while there is none. */
	uint64_t lost;
	VECTOR(struct gap_note) gaps;
	struct gap_note ongoing; /* which each new file is told of; all zeros without one */
};

static struct file_writer *current_file_writer(struct stream *stream)
{
	return stream->segment ? &stream->file_writer : NULL;
}

static void show_status(struct stream *stream)
{
	struct output_status *status = stream->setup.status;
	const struct segment *segment = stream->segment;

	pthread_mutex_lock(&status->lock);
	file_info_clear(&status->file);
	status->has_file = segment;
	if (segment)
		file_info_from_notes(perfdata_writer_notes(segment->writer), segment->open_name,
				     perfdata_writer_size(segment->writer), &status->file);
	pthread_mutex_unlock(&status->lock);
}

static void report_losses(struct stream *stream)
{
	uint64_t lost = stream->lost + publisher_take_lost(stream->setup.publisher);

	if (lost)
		file_writer_add_lost_samples(&stream->file_writer, lost, stream->now.time);
	VECTOR_EACH(gap, &stream->gaps)
		perfdata_writer_note_gap(stream->segment->writer, gap);
	stream->lost = 0;
	VECTOR_CLEAR(&stream->gaps);
}

static struct error *open_file(struct stream *stream)
{
	const struct session_options *options = stream->options;
	struct segment *segment;

	TRY(segment_create(stream->setup.plan, stream->setup.status->next_sequence, &stream->now,
			   &segment));
	stream->segment = segment;

	struct perfdata_writer *writer = segment->writer;

	file_writer_begin(&stream->file_writer, stream->setup.plan, writer, stream->tasks,
			  ++stream->setup.status->next_sequence);
	kernel_changes_replay(&stream->kernel_changes, writer);
	if (stream->cutter)
		trace_context_replay(trace_cutter_context(stream->cutter), &stream->file_writer,
				     stream->now.time);
	report_losses(stream);
	if (stream->ongoing.start)
		perfdata_writer_note_gap(writer, &stream->ongoing);
	/* However small the limit, a file has room for more than its own beginning. */
	stream->size_limit = options->rotate_size
				     ? MAX(options->rotate_size,
					   perfdata_writer_size(writer) + options->rotate_size / 2)
				     : UINT64_MAX;
	if (options->rotate_every && options->rotate_every < UINT64_MAX - stream->now.monotonic)
		stream->setup.status->deadline = stream->now.monotonic + options->rotate_every;
	return NULL;
}

static void close_file(struct stream *stream, const struct output_switch *cut, bool last)
{
	struct segment *segment = stream->segment;
	const struct notes *notes = perfdata_writer_notes(segment->writer);

	if (stream->cutter)
		(last ? trace_cutter_drain : trace_cutter_cut)(stream->cutter, &stream->file_writer,
							       stream->now.time);
	file_writer_clear(&stream->file_writer);
	segment->cut = *cut;
	/* The newest trace waits for its next sync point, and goes into the next file. */
	segment->cut.trigger.covers_call = (!stream->cutter || last) && cut->trigger.call_start &&
					   cut->trigger.call_start >= notes->clocks.items[0].time;
	segment->end = stream->now;
	stream->segment = NULL;
	stream->setup.status->deadline = UINT64_MAX;
	stream->setup.status->full = false;

	/* The publisher meets the same failure, and reports it. */
	AUTO(error_free) struct error *failure = perfdata_writer_flush(segment->writer);
	struct error *fault = NULL;

	if (!last && !failure && cut->reason != FILE_REASON_DISK)
		fault = open_file(stream);
	show_status(stream);
	publisher_add(stream->setup.publisher, segment);
	if (fault)
		publisher_report_fault(stream->setup.publisher, fault, 0);
}

static void rotate(struct stream *stream, enum file_reason reason)
{
	close_file(stream, &(struct output_switch){.reason = reason}, false);
}

static void rotate_for_time(struct stream *stream)
{
	const struct notes *notes = perfdata_writer_notes(stream->segment->writer);
	struct output_status *status = stream->setup.status;

	if (status->resting && !notes->samples && !notes->aux_bytes && !notes->lost)
		status->deadline = stream->now.monotonic + stream->options->rotate_every;
	else
		rotate(stream, FILE_REASON_TIME);
}

static bool is_full(const struct stream *stream)
{
	return stream->segment &&
	       perfdata_writer_size(stream->segment->writer) >= stream->size_limit;
}

static void drop_record(struct stream *stream, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);

	if (record->type == PERF_RECORD_SAMPLE) {
		stream->lost++;
		stream->setup.plan->config.totals->lost++;
	} else if (record->type == PERF_RECORD_LOST_SAMPLES) {
		stream->lost += cursor_u64(&body);
	} else {
		task_table_apply(stream->tasks, record, composed_time(record));
	}
}

static void stream_add(struct sink_output *output, const struct perf_event_header *record)
{
	struct stream *stream = (struct stream *)output;

	if (record->type == PERF_RECORD_AUX) {
		trace_cutter_add_fragment(stream->cutter, record);
		return;
	}
	/* A file with a trace or with waits ends only with a round, when its parts agree. */
	if (is_full(stream) && !stream->cutter && !stream->options->waits &&
	    composed_time(record)) {
		stream->now =
			clock_pair_at(&stream->now, MAX(composed_time(record), stream->now.time));
		rotate(stream, FILE_REASON_SIZE);
	}
	if (stream->segment)
		file_writer_add(&stream->file_writer, record);
	else
		drop_record(stream, record);
	if (record->type == PERF_RECORD_SAMPLE)
		return;
	kernel_changes_apply(&stream->kernel_changes, record);
	if (stream->cutter)
		trace_context_apply(trace_cutter_context(stream->cutter), stream->tasks, record);
}

static void stream_add_trace(struct sink_output *output, const struct aux_chunk *chunk,
			     struct cursor data, const struct clock_pair *now)
{
	struct stream *stream = (struct stream *)output;

	if (chunk->loan)
		trace_cutter_add_lent(stream->cutter, current_file_writer(stream), chunk,
				      now->time);
	else
		trace_cutter_add(stream->cutter, current_file_writer(stream), chunk, data,
				 now->time);
}

static void stream_add_gap(struct sink_output *output, const struct gap_note *gap)
{
	struct stream *stream = (struct stream *)output;

	if (!gap->end)
		stream->ongoing = *gap;
	else if (gap->start == stream->ongoing.start)
		stream->ongoing = (struct gap_note){0};
	if (stream->segment)
		perfdata_writer_note_gap(stream->segment->writer, gap);
	else if (gap->end)
		VECTOR_PUSH(&stream->gaps, *gap);
}

static void stream_rotate_if_due(struct sink_output *output)
{
	struct stream *stream = (struct stream *)output;

	if (stream->now.monotonic >= stream->setup.status->deadline)
		rotate_for_time(stream);
	else if (is_full(stream))
		rotate(stream, FILE_REASON_SIZE);
}

static void stream_end_round(struct sink_output *output, const struct clock_pair *now)
{
	struct stream *stream = (struct stream *)output;

	stream->now = *now;
	if (stream->cutter)
		trace_cutter_advance(stream->cutter, current_file_writer(stream), now->time);
	if (!stream->segment)
		return;

	struct perfdata_writer *writer = stream->segment->writer;

	if (stream->size_limit >= POOLED_SIZE_MIN)
		perfdata_writer_use_pool(writer, output->pool);
	publisher_note_kernel_text(stream->setup.publisher, writer);
	if (clock_pair_drifted(VECTOR_LAST(&perfdata_writer_notes(writer)->clocks), now))
		perfdata_writer_note_clock(writer, now);
	perfdata_writer_end_round(writer);
	if (perfdata_writer_failure(writer))
		rotate(stream, FILE_REASON_DISK);
	else if (stream->options->waits)
		stream->setup.status->full = is_full(stream);
	else
		stream_rotate_if_due(output);
}

static void stream_cut(struct sink_output *output, const struct output_switch *cut, bool last)
{
	struct stream *stream = (struct stream *)output;

	if (stream->segment) {
		report_losses(stream);
		close_file(stream, cut, last);
	} else if (cut->request) {
		struct error *error = error_new(
			ERROR_FAILED, "There is no open file, because the disk has failed "
				      "or is full.");

		notifier_post(&stream->setup.plan->config.notifier,
			      (struct notice){.kind = NOTICE_FILE,
					      .request = cut->request,
					      .error = error});
	}
}

static void stream_resume(struct sink_output *output)
{
	struct stream *stream = (struct stream *)output;
	struct error *fault = stream->segment ? NULL : open_file(stream);

	if (fault)
		publisher_report_fault(stream->setup.publisher, fault, 0);
}

static void stream_flush(struct sink_output *output)
{
	struct stream *stream = (struct stream *)output;

	if (!stream->segment)
		return;

	AUTO(error_free) struct error *failure = perfdata_writer_flush(stream->segment->writer);

	if (failure)
		rotate(stream, FILE_REASON_DISK);
	else
		show_status(stream);
}

static void stream_destroy(struct sink_output *output)
{
	struct stream *stream = (struct stream *)output;

	if (stream->segment) {
		file_writer_clear(&stream->file_writer);
		segment_discard(MOVE(stream->segment));
	}
	show_status(stream);
	if (stream->cutter)
		trace_cutter_free(stream->cutter);
	kernel_changes_clear(&stream->kernel_changes);
	task_table_free(stream->tasks);
	VECTOR_CLEAR(&stream->gaps);
	free(stream);
}

struct error *stream_output_open(const struct output_setup *setup, struct sink_output **ret)
{
	const struct sink_config *config = &setup->plan->config;
	struct stream *stream = NEW(struct stream);

	*stream = (struct stream){
		.output = {.add = stream_add,
			   .add_trace = stream_add_trace,
			   .add_gap = stream_add_gap,
			   .end_round = stream_end_round,
			   .cut = stream_cut,
			   .rotate_if_due = stream_rotate_if_due,
			   .resume = stream_resume,
			   .flush = stream_flush,
			   .destroy = stream_destroy},
		.setup = *setup,
		.options = config->options,
		.tasks = task_table_new(setup->modules),
		.cutter = setup->plan->aux ? trace_cutter_new(setup->plan) : NULL,
		.now = config->start,
	};

	struct error *error = open_file(stream);

	if (error && config->awaits_disk)
		publisher_report_fault(setup->publisher, MOVE(error), 0);
	if (error) {
		stream_destroy(&stream->output);
		return error;
	}
	show_status(stream);
	*ret = &stream->output;
	return NULL;
}
