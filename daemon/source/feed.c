#include "daemon/source/feed.h"

#include "common/base/units.h"
#include "daemon/source/attach.h"
#include "daemon/source/drain.h"

/* An ended thread's overwritten trace is kept for the next snapshot, for this many threads. */
#define ENDED_TRACES_KEPT 64

void feed_init(struct feed *feed, struct tap *tap, struct sink *sink, struct session_totals *totals)
{
	uint64_t limit = tap->target->options->max_samples, taken = totals->samples;

	*feed = (struct feed){
		.tap = tap,
		.sink = sink,
		.totals = totals,
		.roster = {.host = tap->target->host, .sink = sink},
		.samples_allowed = limit ? limit - MIN(taken, limit) : UINT64_MAX,
		.now = abilities_clock_pair(&tap->plan->abilities),
	};
	EVENT_PLAN_EACH(event, tap->plan)
		if (event->spec->kind == EVENT_SIDEBAND) {
			feed->roster.sideband_id = event->file_id;
			feed->roster.with_data_mappings |= event->spec->attr.mmap_data;
		}
}

void feed_clear(struct feed *feed)
{
	roster_clear(&feed->roster);
}

void feed_begin(struct feed *feed, bool on_exec)
{
	struct task_ids pids = {0};
	bool kernel = false;

	if (!on_exec)
		tap_switch(feed->tap, SWITCH_SIDEBAND, true);
	EVENT_PLAN_EACH(event, feed->tap->plan)
		kernel |= !event->spec->attr.exclude_kernel;
	if (kernel)
		roster_describe_kernel(&feed->roster);
	feed->tasks_changed = true;
	roster_distrust(&feed->roster);
	target_list_processes(feed->tap->target, &pids);
	VECTOR_EACH(pid, &pids)
		roster_describe_process(&feed->roster, *pid, !on_exec);
	VECTOR_CLEAR(&pids);
}

void feed_note_pause(struct feed *feed, bool paused)
{
	uint64_t now = abilities_now(&feed->tap->plan->abilities);

	if (paused)
		feed->paused_since = now;
	feed->paused_until = paused ? UINT64_MAX : now;
}

/* The kernel reserves the whole stack size in each sample, however little of it there is. */
static void add_with_used_stack(struct feed *feed, struct buffer *batch,
				const struct planned_event *event,
				const struct perf_event_header *record)
{
	struct sample sample;

	/* The next sample most likely follows, and its two ends are far from the cache. */
	__builtin_prefetch((const char *)record + record->size + CACHE_LINE);
	__builtin_prefetch((const char *)record + 2 * (size_t)record->size - 1);
	if (!sample_parse(&event->spec->attr, record, &sample) || !sample.user_stack.left) {
		buffer_add(batch, record, record->size);
		return;
	}

	if (event->stacks == STACKS_DWARF)
		sample.user_stack.left =
			stack_tops_trim(&feed->stack_tops, feed->tap->target->host,
					&feed->tap->plan->abilities, &event->spec->attr, &sample);

	size_t before = (size_t)(sample.user_stack.at - (const uint8_t *)record) - sizeof(uint64_t);
	size_t used = sample.user_stack.left, size = ALIGN_UP(used, 8);
	size_t start = batch->size;

	buffer_add(batch, record, before);
	buffer_add_u64(batch, size);
	buffer_add(batch, sample.user_stack.at, used);
	buffer_add_zeros(batch, size - used);
	buffer_add_u64(batch, used);
	((struct perf_event_header *)(batch->data + start))->size = (uint16_t)(batch->size - start);
}

static size_t add_sample(struct feed *feed, const struct planned_event *event,
			 const struct perf_event_header *record)
{
	const struct sample_head *head = (const struct sample_head *)record;

	if (feed->samples == feed->samples_allowed)
		return 0;
	feed->samples++;
	feed->last_time = head->time;
	roster_require(&feed->roster, head->pid, head->tid, head->time);

	struct buffer *batch = sink_batch(feed->sink);
	size_t start = batch->size;

	if (event->spec->attr.sample_stack_user)
		add_with_used_stack(feed, batch, event, record);
	else
		buffer_add(batch, record, record->size);
	((struct sample_head *)(batch->data + start))->id = event->file_id;
	return batch->size - start;
}

static bool is_switch(const struct perf_event_header *record)
{
	return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static size_t add_sideband(struct feed *feed, const struct planned_event *event,
			   const struct perf_event_header *record)
{
	const struct record_trailer *trailer = composed_trailer(record);

	if (is_switch(record) &&
	    (trailer->time < feed->paused_until && trailer->time > feed->paused_since))
		return 0;
	feed->last_time = trailer->time;
	/* Any task on the machine may be the one that patches the kernel. */
	if (event->scope != SCOPE_MACHINE)
		roster_require(&feed->roster, trailer->pid, trailer->tid, trailer->time);

	struct buffer *batch = sink_batch(feed->sink);
	uint64_t *words = memcpy(buffer_extend(batch, record->size), record, record->size);

	words[record->size / sizeof(uint64_t) - 1] = event->file_id;
	if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) {
		words[2] = words[3] = event->file_id;
		feed->throttled = true;
	} else if (record->type == PERF_RECORD_MMAP2) {
		sink_notice_mapping(feed->sink, record);
		feed->tasks_changed = true;
	} else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
		roster_note_task(&feed->roster, record);
		feed->tasks_changed = true;
	}
	if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_EXIT)
		stack_tops_forget(&feed->stack_tops, trailer->pid);
	return record->size;
}

static bool take_record(void *context, const struct planned_event *event,
			const struct perf_event_header *record)
{
	struct feed *feed = context;
	size_t size = record->type == PERF_RECORD_SAMPLE ? add_sample(feed, event, record)
							 : add_sideband(feed, event, record);

	feed->room -= MIN(size, feed->room);
	return feed->room > 0;
}

static void take_loss(void *context, const struct planned_event *event,
		      const struct channel *channel, uint64_t count)
{
	struct feed *feed = context;
	bool sideband = event->spec->kind == EVENT_SIDEBAND || event->spec->kind == EVENT_AUX;
	struct record_origin origin = {event->file_id, feed->last_time, -1, -1,
				       MAX(channel->cpu, 0)};

	/* Samples past max-samples were not wanted. */
	if (!sideband && feed->samples == feed->samples_allowed)
		return;

	struct buffer *batch = sink_batch(feed->sink);
	size_t start =
		compose_begin(batch, sideband ? PERF_RECORD_LOST : PERF_RECORD_LOST_SAMPLES, 0);

	if (sideband)
		buffer_add_u64(batch, event->file_id);
	buffer_add_u64(batch, count);
	compose_end(batch, start, &origin);
	*(sideband ? &feed->totals->lost_sideband : &feed->totals->lost) += count;
	feed->sideband_lost |= sideband || !feed->tap->plan->abilities.counts_lost;
	if (feed->sideband_lost)
		feed->stack_tops = (struct stack_tops){0};
}

static struct aux_chunk chunk_of(const struct feed *feed, const struct channel *channel)
{
	return (struct aux_chunk){
		.index = channel->index,
		.cpu = channel->cpu,
		.tid = channel->tid,
		.offset = channel->aux.tail,
		.reference = feed->tap->plan->aux->read_counter(),
	};
}

static void add_chunk(struct feed *feed, const struct aux_chunk *chunk)
{
	sink_add_aux(feed->sink, chunk);
	feed->totals->aux_bytes += chunk->size[0] + chunk->size[1];
	feed->totals->aux_lost += chunk->gap_after;
}

static void stream_trace(struct feed *feed, struct channel *channel)
{
	struct aux_chunk chunk = chunk_of(feed, channel);
	bool taken = false;

	for (; aux_ring_take(&channel->aux, &chunk); taken = true)
		add_chunk(feed, &chunk);
	if (!taken)
		return;
	aux_ring_release(&channel->aux);
	/* A full buffer switches its event off, and no record need say so. */
	if (!channel->closing)
		channel_switch(channel, 0, feed->tap->switched_on & SWITCH_AUX, true);
}

static void copy_traces(struct feed *feed, enum round_kind kind)
{
	VECTOR_EACH(entry, &feed->tap->channels) {
		struct channel *channel = *entry;

		if (!channel->aux.data)
			continue;

		struct aux_chunk chunk = chunk_of(feed, channel);

		if (!channel->aux.overwrite)
			stream_trace(feed, channel);
		else if (kind == ROUND_SNAPSHOT && aux_ring_snapshot(&channel->aux, &chunk))
			add_chunk(feed, &chunk);
	}
}

static void close_finished(struct feed *feed, enum round_kind kind)
{
	size_t kept = kind == ROUND_SNAPSHOT ? ENDED_TRACES_KEPT : 0;

	for (size_t i = feed->tap->channels.count; i-- > 0;) {
		struct channel *channel = feed->tap->channels.items[i];

		if (!channel->closing || ring_unread(&channel->ring))
			continue;
		if (channel->aux.overwrite && channel->tid >= 0 && kept++ < ENDED_TRACES_KEPT)
			continue;
		if (channel->aux.data) {
			struct aux_chunk chunk = chunk_of(feed, channel);

			chunk.last = true;
			sink_add_aux(feed->sink, &chunk);
		}
		tap_close_channel(feed->tap, i);
	}
}

static void doubt_roster_after_loss(struct feed *feed)
{
	if (!feed->sideband_lost || feed->now.monotonic - feed->last_distrust < NS_PER_S)
		return;
	roster_distrust(&feed->roster);
	feed->sideband_lost = false;
	feed->last_distrust = feed->now.monotonic;
}

static bool move_records(struct feed *feed, enum round_kind kind)
{
	struct drain_reader reader = {.context = feed, .record = take_record, .lost = take_loss};

	/* Before the horizon is taken, so that the sideband of these bytes is in this round. */
	VECTOR_EACH(channel, &feed->tap->channels)
		if ((*channel)->aux.data)
			aux_ring_fetch(&(*channel)->aux);
	feed->now = abilities_clock_pair(&feed->tap->plan->abilities);
	feed->samples = 0;

	bool complete = drain_records(feed->tap, feed->now.time, &reader);

	if (complete)
		feed->last_time = feed->now.time;
	drain_losses(feed->tap, kind != ROUND_ORDINARY, &reader);
	feed->totals->samples += feed->samples;
	if (feed->samples_allowed != UINT64_MAX)
		feed->samples_allowed -= feed->samples;
	return complete;
}

bool feed_round(struct feed *feed, enum round_kind kind)
{
	bool freeze = kind == ROUND_SNAPSHOT && feed->tap->switched_on & SWITCH_AUX;

	feed->room = kind == ROUND_ORDINARY ? sink_room(feed->sink) : SIZE_MAX;
	if (!feed->room)
		return false;
	if (freeze)
		tap_switch(feed->tap, SWITCH_AUX, false);

	bool complete = move_records(feed, kind);

	if (complete)
		copy_traces(feed, kind);
	if (freeze)
		tap_switch(feed->tap, SWITCH_AUX, true);
	doubt_roster_after_loss(feed);
	if (complete) {
		close_finished(feed, kind);
		roster_sweep(&feed->roster, &feed->now);
	}

	struct clock_pair reached = feed->now;
	uint64_t behind = reached.time - MIN(feed->last_time, reached.time);

	reached.time -= behind;
	reached.monotonic -= behind;
	reached.wall -= behind;
	sink_end_round(feed->sink, &reached);
	return complete;
}

struct error *feed_follow(struct feed *feed)
{
	struct target_threads threads = {0};
	struct error *error = tap_follow(feed->tap, &threads);

	/* What such a thread named or mapped before it had a channel left no record. */
	VECTOR_EACH(thread, &threads)
		roster_describe_thread(&feed->roster, thread->pid, thread->tid, feed->last_time);
	VECTOR_CLEAR(&threads);
	return error;
}
