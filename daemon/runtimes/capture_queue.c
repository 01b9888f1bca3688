#include "daemon/runtimes/capture_queue.h"

#include "common/base/units.h"

#include <utlist.h>

#define QUEUE_BYTES_MAX (16 * MIB)
/* The kernel reads the sample's time microseconds before or after the capture's, by its version. */
#define TIME_TOLERANCE NS_PER_MS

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

	struct queued_capture *capture = xmalloc(size);
	struct queued_capture *list = flat_map_get_pointer(&queue->threads, (uint32_t)header->tid);

	capture->header = *header;
	capture->size = payload.left;
	cursor_copy(&payload, capture->payload, capture->size);
	DL_APPEND(list, capture);
	flat_map_put_pointer(&queue->threads, (uint32_t)header->tid, list);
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

struct cursor capture_queue_find(struct capture_queue *queue, const struct capture_header *sample)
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

		if (header->runtime == sample->runtime && header->ip == sample->ip &&
		    header->sp == sample->sp && distance < least_distance) {
			least_distance = distance;
			nearest = cursor_over(capture->payload, capture->size);
		}
	}
	return nearest;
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
