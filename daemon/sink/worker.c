#include "daemon/sink/worker.h"

#include "daemon/binaries/catalog.h"

/* How far a batch has been worked through. */
struct progress {
	struct batch *batch;
	size_t records; /* bytes */
	size_t binaries, traces;
};

static const struct perf_event_header *refine(struct worker *worker, struct progress *progress,
					      const struct perf_event_header *record)
{
	struct batch *batch = progress->batch;
	struct binary *binary = NULL;

	if (record->type == PERF_RECORD_SAMPLE)
		return refiner_sample(worker->refiner, record,
				      cursor_over(batch->records.data + progress->records,
						  batch->records.size - progress->records));
	if (record->type != PERF_RECORD_MMAP2)
		return refiner_sideband(worker->refiner, record) ? record : NULL;
	if (progress->binaries < batch->binaries.count)
		binary = batch->binaries.items[progress->binaries++];
	return refiner_mapping(worker->refiner, record, binary);
}

static void process_records(struct worker *worker, struct progress *progress, size_t end)
{
	while (progress->records < end) {
		const struct perf_event_header *record =
			(const void *)(progress->batch->records.data + progress->records);

		progress->records += record->size;
		record = refine(worker, progress, record);
		if (record)
			worker->output->add(worker->output, record);
	}
}

/* Trace waits for the end of its round, when the records that explain it have all come. */
static void process_traces(struct worker *worker, struct progress *progress, size_t end)
{
	const struct batch *batch = progress->batch;

	for (; progress->traces < end; progress->traces++) {
		const struct command *command = &batch->commands.items[progress->traces];

		if (command->kind != COMMAND_AUX)
			continue;

		struct cursor all = cursor_over(batch->trace.data, batch->trace.size);

		cursor_bytes(&all, command->aux.position);
		worker->output->add_trace(worker->output, &command->aux.chunk,
					  cursor_slice(&all, command->aux.size), &worker->now);
	}
}

static void process_command(struct worker *worker, struct progress *progress, size_t index)
{
	const struct command *command = &progress->batch->commands.items[index];
	struct output *output = worker->output;

	process_records(worker, progress, command->position);
	switch (command->kind) {
	case COMMAND_AUX:
		break;
	case COMMAND_GAP:
		output->add_gap(output, &command->gap);
		break;
	case COMMAND_ROUND:
		worker->now = command->now;
		process_traces(worker, progress, index);
		output->end_round(output, &command->now);
		break;
	case COMMAND_CUT:
	case COMMAND_LAST_CUT:
		process_traces(worker, progress, index);
		output->cut(output, &command->cut, command->kind == COMMAND_LAST_CUT);
		break;
	case COMMAND_RESUME:
		if (output->resume)
			output->resume(output);
		break;
	}
}

void worker_process(struct worker *worker, struct batch *batch)
{
	struct progress progress = {.batch = batch};

	for (size_t i = 0; i < batch->commands.count; i++)
		process_command(worker, &progress, i);
	process_records(worker, &progress, batch->records.size);
	process_traces(worker, &progress, batch->commands.count);
	while (progress.binaries < batch->binaries.count)
		binary_unref(batch->binaries.items[progress.binaries++]);
	if (worker->output->flush)
		worker->output->flush(worker->output);
}
