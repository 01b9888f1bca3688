#include "daemon/stacks/stack_queue.h"

/* A kernel stamps a sample just before its BPF program runs, or just after. In nanoseconds. */
#define STAMP_DISTANCE_MAX 20000

void stack_queue_clear(struct stack_queue *queue)
{
	stack_queue_expire(queue, UINT64_MAX);
	VECTOR_CLEAR(&queue->pieces);
	VECTOR_CLEAR(&queue->windows);
}

void stack_queue_add(struct stack_queue *queue, const void *piece, size_t size)
{
	struct queued_piece added = {xmemdup(piece, size), size == sizeof(struct stack_summary)};

	VECTOR_PUSH(&queue->pieces, added);
	queue->newest = MAX(queue->newest, added.header->time);
}

void stack_queue_expire(struct stack_queue *queue, uint64_t time)
{
	struct queued_piece *pieces = queue->pieces.items;

	while (queue->first < queue->pieces.count &&
	       pieces[queue->first].header->time + STACK_QUEUE_DISORDER < time)
		free(pieces[queue->first++].header);
	if (queue->first <= queue->pieces.count / 2)
		return;
	queue->pieces.count -= queue->first;
	memmove(pieces, pieces + queue->first, queue->pieces.count * sizeof(*pieces));
	queue->first = 0;
}

static const struct stack_summary *find_summary(const struct stack_queue *queue,
						const struct record_origin *origin, uint64_t sp)
{
	const struct stack_summary *best = NULL;
	uint64_t least = STAMP_DISTANCE_MAX;

	for (size_t i = queue->first; i < queue->pieces.count; i++) {
		const struct stack_summary *summary = (void *)queue->pieces.items[i].header;

		if (!queue->pieces.items[i].is_summary || summary->header.sp != sp ||
		    summary->header.cpu != (uint64_t)origin->cpu)
			continue;

		uint64_t distance =
			origin->time > summary->end_time
				? origin->time - summary->end_time
				: MAX(summary->header.time, origin->time) - origin->time;

		if (distance < least) {
			least = distance;
			best = summary;
		}
	}
	return best;
}

const struct stack_extras *stack_queue_find(struct stack_queue *queue,
					    const struct record_origin *origin, uint64_t sp)
{
	const struct stack_summary *summary = find_summary(queue, origin, sp);

	if (!summary)
		return NULL;
	queue->windows.count = 0;
	for (size_t i = queue->first; i < queue->pieces.count; i++) {
		const struct stack_page *page = (void *)queue->pieces.items[i].header;

		if (!queue->pieces.items[i].is_summary &&
		    memcmp(&page->header, &summary->header, sizeof(page->header)) == 0)
			VECTOR_PUSH(
				&queue->windows,
				(struct stack_window){page->address,
						      cursor_over(page->bytes, STACK_PAGE_SIZE)});
	}
	VECTOR_PUSH(&queue->windows,
		    (struct stack_window){sp - RED_ZONE_SIZE,
					  cursor_over(summary->red_zone, summary->red_zone_size)});
	queue->extras = (struct stack_extras){
		queue->windows.items,
		queue->windows.count,
		{summary->goroutine_ip, summary->goroutine_sp, summary->goroutine_stack_end},
	};
	return &queue->extras;
}
