#include "daemon/source/drain.h"

#include "common/base/units.h"

/* Room goes back to the kernel in steps, so that a long pass does not keep it all. */
#define RELEASE_BYTES (256 * KIB)

struct waiting {
	uint64_t time; /* of the channel's next record */
	struct channel *channel;
};

struct pass {
	struct tap *tap;
	const struct drain_reader *reader;
	VECTOR(struct waiting) heap; /* earliest first */
	uint64_t scratch[RECORD_SIZE_MAX / sizeof(uint64_t) + 1];
};

static inline bool next_time(const struct ring *ring, uint64_t *ret)
{
	if (!ring_unread(ring))
		return false;

	const struct perf_event_header *header = ring_word(ring, 0);
	size_t offset = header->type == PERF_RECORD_SAMPLE
				? offsetof(struct sample_head, time)
				: header->size - sizeof(struct record_trailer) +
					  offsetof(struct record_trailer, time);

	*ret = *(const uint64_t *)ring_word(ring, offset);
	return true;
}

static void sift_down(struct pass *pass, size_t at)
{
	struct waiting *heap = pass->heap.items;

	for (size_t child; (child = 2 * at + 1) < pass->heap.count; at = child) {
		if (child + 1 < pass->heap.count && heap[child + 1].time < heap[child].time)
			child++;
		if (heap[at].time <= heap[child].time)
			return;

		struct waiting later = heap[at];

		heap[at] = heap[child];
		heap[child] = later;
	}
}

static inline const struct planned_event *event_of(const struct tap *tap, struct channel *channel,
						   uint64_t id)
{
	if (id != channel->cached_id) {
		channel->cached_id = id;
		channel->cached_event = flat_map_get_pointer(&tap->events_by_id, id);
	}
	return channel->cached_event;
}

static bool is_original(struct tap *tap, const struct channel *channel,
			const struct planned_event *event, int32_t tid, uint64_t id)
{
	return !tap->overlaps || event->scope != SCOPE_CPU ||
	       duplicates_admit(&tap->duplicates, tid, (uint32_t)(event - tap->plan->events),
				channel->cpu, id);
}

static void note_task(struct tap *tap, const struct perf_event_header *record)
{
	struct task_record task;

	if (!task_record_parse(record, &task))
		return;
	duplicates_forget(&tap->duplicates, task.tid);
	tap->processes_changed |= task.pid == task.tid;
	if (record->type == PERF_RECORD_EXIT) {
		if (task.pid == task.tid)
			target_note_exit(tap->target, task.pid);
	} else if (target_note_fork(tap->target, task.parent_pid, task.pid) && tap->following) {
		VECTOR_PUSH(&tap->newborn, task.pid);
	}
}

/* It comes late and counts every event of the ring, so it is only the fallback. */
static void note_lost(struct pass *pass, struct channel *channel,
		      const struct perf_event_header *record)
{
	struct cursor body = record_body(record);

	cursor_u64(&body);
	channel->may_have_lost = true;
	pass->tap->births_unknown |= !pass->tap->plan->abilities.counts_lost;
	if (pass->reader->broken)
		pass->reader->broken(pass->reader->context);
	if (!pass->tap->plan->abilities.counts_lost)
		pass->reader->lost(pass->reader->context, channel->descriptors.items[0].event,
				   channel, cursor_u64(&body));
}

static void note_aux(struct channel *channel, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	uint64_t offset = cursor_u64(&body), size = cursor_u64(&body);

	if (cursor_u64(&body) & PERF_AUX_FLAG_TRUNCATED)
		aux_ring_note_gap(&channel->aux, offset + size);
}

static bool deliver_sideband(struct pass *pass, struct channel *channel,
			     const struct perf_event_header *record)
{
	const struct record_trailer *trailer = composed_trailer(record);
	const struct planned_event *event = event_of(pass->tap, channel, trailer->id);

	if (record->type == PERF_RECORD_LOST)
		note_lost(pass, channel, record);
	else if (record->type == PERF_RECORD_AUX)
		note_aux(channel, record);
	if (!event || record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_AUX)
		return true;
	/* A second EXIT does no harm, and judging it would bring the thread back to mind. */
	if (record->type != PERF_RECORD_EXIT &&
	    !is_original(pass->tap, channel, event, trailer->tid, trailer->id))
		return true;
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
		note_task(pass->tap, record);
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		tap_note_exec(pass->tap, channel, trailer->pid);
	return pass->reader->record(pass->reader->context, event, record);
}

static inline bool deliver(struct pass *pass, struct channel *channel,
			   const struct perf_event_header *record)
{
	if (record->type != PERF_RECORD_SAMPLE)
		return deliver_sideband(pass, channel, record);

	const struct sample_head *sample = (const struct sample_head *)record;
	const struct planned_event *event = event_of(pass->tap, channel, sample->id);

	return !event || !is_original(pass->tap, channel, event, sample->tid, sample->id) ||
	       pass->reader->record(pass->reader->context, event, record);
}

/* Reads the earliest channel for as long as it stays the earliest. */
static bool read_run(struct pass *pass, uint64_t horizon)
{
	struct waiting *heap = pass->heap.items;
	struct channel *channel = heap[0].channel;
	struct ring *ring = &channel->ring;
	uint64_t limit = horizon, released = ring->tail;
	bool going, more;

	for (size_t i = 1; i < MIN(pass->heap.count, 3); i++)
		limit = MIN(limit, heap[i].time);
	do {
		const struct perf_event_header *record = ring_record(ring, pass->scratch);

		going = deliver(pass, channel, record);
		ring->tail += record->size;
		if (ring->tail - released >= RELEASE_BYTES) {
			ring_release(ring);
			released = ring->tail;
		}
		more = next_time(ring, &heap[0].time);
	} while (going && more && heap[0].time <= limit);

	ring_release(ring);
	if (!more || heap[0].time > horizon)
		heap[0] = heap[--pass->heap.count];
	sift_down(pass, 0);
	return going;
}

bool drain_records(struct tap *tap, uint64_t horizon, const struct drain_reader *reader)
{
	struct pass pass;
	bool going = true;

	pass.tap = tap;
	pass.reader = reader;
	memset(&pass.heap, 0, sizeof(pass.heap));
	VECTOR_EACH(channel, &tap->channels) {
		struct ring *ring = &(*channel)->ring;
		struct waiting waiting = {.channel = *channel};

		ring_fetch(ring);
		if (ring_unread(ring) + RECORD_SIZE_MAX > ring->data_size && ring_unread(ring))
			(*channel)->may_have_lost = true;
		if (next_time(ring, &waiting.time) && waiting.time <= horizon)
			VECTOR_PUSH(&pass.heap, waiting);
	}
	for (size_t i = pass.heap.count / 2; i-- > 0;)
		sift_down(&pass, i);
	while (going && pass.heap.count)
		going = read_run(&pass, horizon);
	VECTOR_CLEAR(&pass.heap);
	return going;
}

/*
 * Even when there is room, and with no LOST record, the kernel may drop a sample with a stack, or
 * count the ticks that a clock missed while its CPU was stalled.
 */
static bool could_lose(const struct channel *channel, const struct descriptor *descriptor)
{
	const struct event_spec *spec = descriptor->event->spec;

	return spec->attr.sample_stack_user || spec->kind == EVENT_COUNTER ||
	       channel->ring.head + RECORD_SIZE_MAX > channel->ring.data_size;
}

void drain_losses(struct tap *tap, bool everywhere, const struct drain_reader *reader)
{
	if (!tap->plan->abilities.counts_lost)
		return;
	VECTOR_EACH(entry, &tap->channels) {
		struct channel *channel = *entry;

		if (!channel->may_have_lost && !everywhere && !channel->closing)
			continue;
		channel->may_have_lost = false;
		VECTOR_EACH(descriptor, &channel->descriptors) {
			uint64_t count = could_lose(channel, descriptor)
						 ? descriptor_take_lost(descriptor)
						 : 0;

			if (!count)
				continue;
			tap->births_unknown |= descriptor->event->spec->kind == EVENT_SIDEBAND;
			reader->lost(reader->context, descriptor->event, channel, count);
		}
	}
}
