#include "daemon/sink/pipeline.h"

/* How far a batch has been worked through. */
struct progress {
	struct batch *batch;
	size_t records; /* bytes */
	size_t traces;	/* commands */
};

static void add_all(struct pipeline *pipeline, struct cursor records)
{
	while (records.left)
		pipeline->output->add(pipeline->output, records_next(&records));
}

static void process_sample(struct pipeline *pipeline, const struct perf_event_header *record,
			   struct cursor upcoming)
{
	record = record_rewriter_sample(pipeline->rewriter, record, upcoming);
	add_all(pipeline, record_rewriter_prelude(pipeline->rewriter));
	pipeline->output->add(pipeline->output, record);
}

static void process_sideband(struct pipeline *pipeline, struct perf_event_header *record)
{
	const struct perf_event_header *rewritten;

	if (record->type == RECORD_QUEUED_MAPPING) {
		struct queued_mapping *mapping = (struct queued_mapping *)record;

		record = mapping->mmap;
		rewritten =
			record_rewriter_mapping(pipeline->rewriter, record, MOVE(mapping->binary));
	} else {
		rewritten = record_rewriter_sideband(pipeline->rewriter, record);
	}
	if (!rewritten)
		return;
	pipeline->output->add(pipeline->output, rewritten);
	if (rewritten->type == record->type)
		add_all(pipeline,
			record_rewriter_sequel(pipeline->rewriter, record, &pipeline->now));
}

static void process_records(struct pipeline *pipeline, struct progress *progress, size_t end)
{
	const struct buffer *records = &progress->batch->records;

	while (progress->records < end) {
		struct perf_event_header *record = (void *)(records->data + progress->records);

		progress->records += record->size;
		heartbeat_beat(pipeline->heartbeat);

		struct cursor upcoming = cursor_over(records->data + progress->records,
						     records->size - progress->records);

		if (record->type == PERF_RECORD_SAMPLE)
			process_sample(pipeline, record, upcoming);
		else
			process_sideband(pipeline, record);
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
	case COMMAND_ROTATE_IF_DUE:
		output->rotate_if_due(output);
		break;
	case COMMAND_SWITCH:
	case COMMAND_LAST_SWITCH:
		process_traces(pipeline, progress, index);
		output->cut(output, &command->cut, command->kind == COMMAND_LAST_SWITCH);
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

	record_rewriter_begin_batch(pipeline->rewriter, &pipeline->now);
	for (size_t i = 0; i < batch->commands.count; i++)
		process_command(pipeline, &progress, i);
	process_records(pipeline, &progress, batch->records.size);
	process_traces(pipeline, &progress, batch->commands.count);
	if (batch->flush && pipeline->output->flush)
		pipeline->output->flush(pipeline->output);
}
