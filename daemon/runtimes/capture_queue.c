#include "daemon/runtimes/capture_queue.h"

#include "common/base/units.h"

#include <utlist.h>

#define QUEUE_BYTES_MAX (16 * MIB)
/* The kernel reads the sample's time microseconds before or after the capture's, by its version. */
#define TIME_TOLERANCE NS_PER_MS

/* A sleeper's captures are in a list of their own, under this bit and its tid. */
#define SLEEPER_KEY (1ULL << 32)

struct queued_capture {
	struct queued_capture *prev, *next;
	struct capture_header header;
	size_t size;
	uint8_t payload[];
};

void capture_queue_clear(struct capture_queue *queue)
{
	capture_queue_drop_before(queue, UINT64_MAX);
	flat_map_clear(&queue->threads);
}

void capture_queue_add(struct capture_queue *queue, const struct capture_header *header,
		       struct cursor payload)
{
	size_t size = sizeof(struct queued_capture) + payload.left;

	if (queue->bytes + size > QUEUE_BYTES_MAX)
		return;

	uint64_t key =
		(uint32_t)header->tid | (header->kind == CAPTURE_OF_SLEEPER ? SLEEPER_KEY : 0);
	struct queued_capture *capture = xmalloc(size);
	struct queued_capture *list = flat_map_get_pointer(&queue->threads, key);

	capture->header = *header;
	capture->size = payload.left;
	cursor_copy(&payload, capture->payload, capture->size);
	DL_APPEND(list, capture);
	flat_map_put_pointer(&queue->threads, key, list);
	queue->bytes += size;
}

/* Returns what is left of the thread's list. */
static struct queued_capture *drop_old(struct capture_queue *queue, uint64_t tid, uint64_t time)
{
	struct queued_capture *list = flat_map_get_pointer(&queue->threads, tid);

	while (list && list->header.time < time) {
		struct queued_capture *oldest = list;

		queue->bytes -= sizeof(*oldest) + oldest->size;
		DL_DELETE(list, oldest);
		free(oldest);
	}
	if (list)
		flat_map_put_pointer(&queue->threads, tid, list);
	else
		flat_map_remove(&queue->threads, tid);
	return list;
}

static bool is_same_place(const struct capture_header *a, const struct capture_header *b)
{
	return a->runtime == b->runtime && a->ip == b->ip && a->sp == b->sp;
}

static struct cursor find_nearest(struct capture_queue *queue, const struct capture_header *sample)
{
	uint64_t earliest = sample->time - MIN(sample->time, TIME_TOLERANCE);
	uint64_t least_distance = TIME_TOLERANCE;
	struct cursor nearest = {0};

	for (const struct queued_capture *capture =
		     drop_old(queue, (uint32_t)sample->tid, earliest);
	     capture && capture->header.time < sample->time + TIME_TOLERANCE;
	     capture = capture->next) {
		const struct capture_header *header = &capture->header;
		uint64_t distance =
			MAX(header->time, sample->time) - MIN(header->time, sample->time);

		if (is_same_place(header, sample) && distance < least_distance) {
			least_distance = distance;
			nearest = cursor_over(capture->payload, capture->size);
		}
	}
	return nearest;
}

/* Only the thread's first sample after the capture can be of that same sleep. */
static struct cursor take_sleepers(struct capture_queue *queue, const struct capture_header *sample)
{
	struct cursor found = {0};

	for (struct queued_capture *capture =
		     flat_map_get_pointer(&queue->threads, (uint32_t)sample->tid | SLEEPER_KEY);
	     capture && capture->header.time <= sample->time; capture = capture->next) {
		if (capture->header.runtime != sample->runtime)
			continue;
		found = is_same_place(&capture->header, sample)
				? cursor_over(capture->payload, capture->size)
				: (struct cursor){0};
		capture->header.runtime = RUNTIME_COUNT;
	}
	return found;
}

struct cursor capture_queue_find(struct capture_queue *queue, const struct capture_header *sample)
{
	struct cursor nearest = find_nearest(queue, sample), asleep = take_sleepers(queue, sample);

	return nearest.left ? nearest : asleep;
}

void capture_queue_drop_before(struct capture_queue *queue, uint64_t time)
{
	VECTOR(uint64_t) tids = {0};

	FLAT_MAP_EACH(slot, &queue->threads)
		VECTOR_PUSH(&tids, slot->key);
	VECTOR_EACH(tid, &tids)
		drop_old(queue, *tid, time);
	VECTOR_CLEAR(&tids);
}
