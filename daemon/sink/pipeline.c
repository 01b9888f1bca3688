#include "daemon/sink/pipeline.h"

#include "daemon/binaries/catalog.h"

/* How far a batch has been worked through. */
struct progress {
	struct batch *batch;
	size_t records; /* bytes */
	size_t binaries, traces;
};

static const struct perf_event_header *rewrite(struct pipeline *pipeline, struct progress *progress,
					      const struct perf_event_header *record)
{
	struct batch *batch = progress->batch;
	struct binary *binary = NULL;

	if (record->type == PERF_RECORD_SAMPLE)
		return record_rewriter_sample(pipeline->rewriter, record,
				      cursor_over(batch->records.data + progress->records,
						  batch->records.size - progress->records));
	if (record->type != PERF_RECORD_MMAP2)
		return record_rewriter_sideband(pipeline->rewriter, record) ? record : NULL;
	if (progress->binaries < batch->binaries.count)
		binary = batch->binaries.items[progress->binaries++];
	return record_rewriter_mapping(pipeline->rewriter, record, binary);
}

static void add_all(struct pipeline *pipeline, struct cursor records)
{
	while (records.left)
		pipeline->output->add(pipeline->output, records_next(&records));
}

static void process_records(struct pipeline *pipeline, struct progress *progress, size_t end)
{
	while (progress->records < end) {
		const struct perf_event_header *record =
			(const void *)(progress->batch->records.data + progress->records);

		progress->records += record->size;
		const struct perf_event_header *rewritten = rewrite(pipeline, progress, record);

		if (!rewritten)
			continue;
		pipeline->output->add(pipeline->output, rewritten);
		if (record->type != PERF_RECORD_SAMPLE)
			add_all(pipeline,
				record_rewriter_sequel(pipeline->rewriter, record, &pipeline->now));
	}
}

/* Trace waits for the end of its round, when the records that explain it have all come. */
static void process_traces(struct pipeline *pipeline, struct progress *progress, size_t end)
{
	const struct batch *batch = progress->batch;

	for (; progress->traces < end; progress->traces++) {
		const struct sink_command *command = &batch->commands.items[progress->traces];

		if (command->kind != COMMAND_AUX)
			continue;

		struct cursor all = cursor_over(batch->trace.data, batch->trace.size);

		cursor_bytes(&all, command->aux.position);
		pipeline->output->add_trace(pipeline->output, &command->aux.chunk,
					    cursor_slice(&all, command->aux.size), &pipeline->now);
	}
}

static void process_command(struct pipeline *pipeline, struct progress *progress, size_t index)
{
	const struct sink_command *command = &progress->batch->commands.items[index];
	struct sink_output *output = pipeline->output;

	process_records(pipeline, progress, command->position);
	switch (command->kind) {
	case COMMAND_AUX:
		break;
	case COMMAND_GAP:
		output->add_gap(output, &command->gap);
		break;
	case COMMAND_ROUND:
		pipeline->now = command->now;
		add_all(pipeline, record_rewriter_new_modules(pipeline->rewriter, &command->now));
		process_traces(pipeline, progress, index);
		output->end_round(output, &command->now);
		break;
	case COMMAND_CUT:
	case COMMAND_LAST_CUT:
		process_traces(pipeline, progress, index);
		output->cut(output, &command->cut, command->kind == COMMAND_LAST_CUT);
		break;
	case COMMAND_RESUME:
		if (output->resume)
			output->resume(output);
		break;
	}
}

void pipeline_process(struct pipeline *pipeline, struct batch *batch)
{
	struct progress progress = {.batch = batch};

	for (size_t i = 0; i < batch->commands.count; i++)
		process_command(pipeline, &progress, i);
	process_records(pipeline, &progress, batch->records.size);
	process_traces(pipeline, &progress, batch->commands.count);
	while (progress.binaries < batch->binaries.count)
		binary_unref(batch->binaries.items[progress.binaries++]);
	if (batch->flush && pipeline->output->flush)
		pipeline->output->flush(pipeline->output);
}
