/*
 * The flight recorder: the newest records in memory, and a file of them on request.
 *
 * A record that is pushed out of the ring goes into a task table, which so describes the moment
 * just before the oldest record that is kept. A snapshot plays the ring over a copy of that table.
 */
#include "daemon/sink/clock_track.h"
#include "daemon/sink/kernel_changes.h"
#include "daemon/sink/output.h"
#include "daemon/sink/record_ring.h"
#include "daemon/sink/trace_context.h"
#include "daemon/sink/trace_snapshots.h"

/* The part of ring-size that is left for a snapshot's head and introductions. */
#define HEADROOM_SHARE 8
#define HEADROOM_MAX MIB
/* A reader holds two rounds in memory. */
#define ROUND_SIZE (256 * KIB)
#define CLOCK_PAIRS_MAX 4096

struct memory_ring {
	struct sink_output output;
	struct output_setup setup;
	struct record_ring records; /* each mapping among them holds a reference to its module */
	struct trace_snapshots traces;
	VECTOR(struct gap_note) gaps;
	VECTOR(struct clock_pair) clocks; /* never empty */
	struct clock_pair now;

	/* The past, up to the time `since`. */
	struct task_table *tasks;
	struct kernel_changes kernel_changes;
	struct trace_context context;
	uint64_t since;
	uint64_t trace_since; /* of the last record that an earlier trace would need */
};

/* Returns a new reference. */
static struct module *module_of(struct memory_ring *ring, const struct perf_event_header *record)
{
	struct mmap_record mmap;

	if (record->type != PERF_RECORD_MMAP2 || !mmap_record_parse(record, &mmap))
		return NULL;
	return module_set_intern(ring->setup.modules, &mmap);
}

static void release_module(struct memory_ring *ring, const struct perf_event_header *record)
{
	struct module *module = module_of(ring, record);

	module_unref(module);
	module_unref(module);
}

static void add_to_past(struct memory_ring *ring, const struct perf_event_header *record)
{
	uint64_t time = composed_time(record);

	ring->since = MAX(ring->since, time);
	if (record->type == PERF_RECORD_SAMPLE)
		return;
	task_table_apply(ring->tasks, record, time);
	kernel_changes_apply(&ring->kernel_changes, record);
	if (ring->setup.plan->aux && trace_context_apply(&ring->context, ring->tasks, record))
		ring->trace_since = MAX(ring->trace_since, time);
	release_module(ring, record);
}

static void ring_add(struct sink_output *output, const struct perf_event_header *record)
{
	struct memory_ring *ring = (struct memory_ring *)output;

	if (record->type == PERF_RECORD_AUX) {
		trace_fragments_add(&ring->traces.fragments, ring->setup.plan, record);
		return;
	}
	module_of(ring, record);
	while (!record_ring_push(&ring->records, record)) {
		const struct perf_event_header *oldest = record_ring_oldest(&ring->records);

		add_to_past(ring, oldest ? oldest : record);
		if (!oldest)
			return;
		record_ring_pop(&ring->records);
	}
}

static void ring_add_trace(struct sink_output *output, const struct aux_chunk *chunk,
			   struct cursor data, __attribute__((unused)) const struct clock_pair *now)
{
	struct memory_ring *ring = (struct memory_ring *)output;

	trace_snapshots_add(&ring->traces, chunk, data, ring->records.capacity);
}

static void ring_add_gap(struct sink_output *output, const struct gap_note *gap)
{
	struct memory_ring *ring = (struct memory_ring *)output;

	VECTOR_EACH(known, &ring->gaps)
		if (!known->end && known->start == gap->start) {
			*known = *gap;
			return;
		}
	VECTOR_PUSH(&ring->gaps, *gap);
}

static struct clock_pair oldest_instant(const struct memory_ring *ring)
{
	return clock_pair_at(&ring->clocks.items[0], ring->since);
}

#define DROP_FIRST(vector)                                                                         \
	memmove((vector)->items, (vector)->items + 1, --(vector)->count * sizeof(*(vector)->items))

static void ring_end_round(struct sink_output *output, const struct clock_pair *now)
{
	struct memory_ring *ring = (struct memory_ring *)output;

	ring->now = *now;
	if (clock_pair_drifted(VECTOR_LAST(&ring->clocks), now))
		VECTOR_PUSH(&ring->clocks, *now);
	while (ring->clocks.count > CLOCK_PAIRS_MAX ||
	       (ring->clocks.count > 1 && ring->clocks.items[1].time <= ring->since))
		DROP_FIRST(&ring->clocks);
	while (ring->gaps.count &&
	       (ring->gaps.items[0].end ?: UINT64_MAX) < oldest_instant(ring).wall)
		DROP_FIRST(&ring->gaps);
}

static void write_records(const struct memory_ring *ring, struct file_writer *file_writer)
{
	size_t in_round = 0;

	for (const struct perf_event_header *record = record_ring_oldest(&ring->records); record;
	     record = record_ring_after(&ring->records, record)) {
		file_writer_add(file_writer, record);
		in_round += record->size;
		if (in_round >= ROUND_SIZE) {
			perfdata_writer_end_round(file_writer->writer);
			in_round = 0;
		}
	}
}

/* Returns the time from which the file has all that there was of the trigger's thread. */
static uint64_t write_snapshot(struct memory_ring *ring, struct segment *segment)
{
	AUTO(task_table_free) struct task_table *tasks = task_table_copy(ring->tasks);
	AUTO_CLEAR(file_writer_clear) struct file_writer file_writer;

	file_writer_begin(&file_writer, ring->setup.plan, segment->writer, tasks, 1);
	for (size_t i = 1; i < ring->clocks.count; i++)
		perfdata_writer_note_clock(segment->writer, &ring->clocks.items[i]);
	VECTOR_EACH(gap, &ring->gaps)
		perfdata_writer_note_gap(segment->writer, gap);
	kernel_changes_replay(&ring->kernel_changes, segment->writer);
	trace_context_replay(&ring->context, &file_writer, ring->trace_since);
	write_records(ring, &file_writer);

	uint64_t traced_since =
		trace_snapshots_write(&ring->traces, &file_writer, ring->trace_since,
				      ring->now.time, segment->cut.trigger.tid);

	return MAX(ring->since, traced_since);
}

static void ring_cut(struct sink_output *output, const struct output_switch *cut,
		     __attribute__((unused)) bool last)
{
	struct memory_ring *ring = (struct memory_ring *)output;
	struct clock_pair start = oldest_instant(ring);
	struct segment *segment;

	if (cut->reason == FILE_REASON_DISK)
		return;

	struct error *fault = segment_create(ring->setup.plan, ring->setup.status->next_sequence,
					     &start, &segment);

	if (fault) {
		publisher_report_fault(ring->setup.publisher, fault, cut->request);
		return;
	}
	ring->setup.status->next_sequence++;
	segment->cut = *cut;
	segment->end = ring->now;

	uint64_t whole_since = write_snapshot(ring, segment);

	segment->cut.trigger.covers_call =
		cut->trigger.call_start && cut->trigger.call_start >= whole_since;
	publisher_add(ring->setup.publisher, segment);
}

static void ring_destroy(struct sink_output *output)
{
	struct memory_ring *ring = (struct memory_ring *)output;

	for (const struct perf_event_header *record = record_ring_oldest(&ring->records); record;
	     record = record_ring_after(&ring->records, record))
		release_module(ring, record);
	record_ring_clear(&ring->records);
	trace_snapshots_clear(&ring->traces);
	trace_context_clear(&ring->context);
	kernel_changes_clear(&ring->kernel_changes);
	task_table_free(ring->tasks);
	VECTOR_CLEAR(&ring->gaps);
	VECTOR_CLEAR(&ring->clocks);
	free(ring);
}

struct error *ring_output_open(const struct output_setup *setup, struct sink_output **ret)
{
	const struct sink_config *config = &setup->plan->config;
	uint64_t size = config->options->ring_size;
	struct record_ring records;

	TRY(record_ring_init(&records, size - MIN(size / HEADROOM_SHARE, HEADROOM_MAX)));

	struct memory_ring *ring = NEW(struct memory_ring);

	*ring = (struct memory_ring){
		.output = {.add = ring_add,
			   .add_trace = ring_add_trace,
			   .add_gap = ring_add_gap,
			   .end_round = ring_end_round,
			   .cut = ring_cut,
			   .destroy = ring_destroy},
		.setup = *setup,
		.records = records,
		.now = config->start,
		.tasks = task_table_new(setup->modules),
		.context = {.per_cpu = config->per_cpu, .present_only = true},
		.since = config->start.time,
	};
	VECTOR_PUSH(&ring->clocks, config->start);
	*ret = &ring->output;
	return NULL;
}
