#include "common/perfdata/reader_order.h"

void record_order_clear(struct record_order *order, struct record_stream *stream)
{
	for (size_t i = order->next; i < order->queue.count; i++)
		record_stream_release(stream, order->queue.items[i].block);
	VECTOR_CLEAR(&order->queue);
	VECTOR_CLEAR(&order->scratch);
}

static size_t run_end(const struct queued_record *items, size_t start, size_t count)
{
	size_t end = MIN(start + 1, count);

	while (end < count && items[end - 1].record.time <= items[end].record.time)
		end++;
	return end;
}

static void merge_runs(const struct queued_record *in, size_t start, size_t middle, size_t end,
		       struct queued_record *out)
{
	for (size_t left = start, right = middle, at = start; at < end; at++) {
		bool from_right = left == middle ||
				  (right < end && in[right].record.time < in[left].record.time);

		out[at] = in[from_right ? right++ : left++];
	}
}

/* A stable merge of the runs that are already there, of which there are few. */
static void sort_queue(struct record_order *order)
{
	size_t count = order->queue.count -= order->next;

	if (order->next)
		memmove(order->queue.items, order->queue.items + order->next,
			count * sizeof(*order->queue.items));
	order->next = 0;
	while (run_end(order->queue.items, 0, count) < count) {
		VECTOR_RESERVE(&order->scratch, count);
		for (size_t start = 0, end; start < count; start = end) {
			size_t middle = run_end(order->queue.items, start, count);

			end = run_end(order->queue.items, middle, count);
			merge_runs(order->queue.items, start, middle, end, order->scratch.items);
		}

		__typeof__(order->queue) merged = order->scratch;

		order->scratch = order->queue;
		order->queue = merged;
		order->queue.count = count;
	}
}

void record_order_end_round(struct record_order *order)
{
	sort_queue(order);
	order->released = 0;
	while (order->released < order->queue.count &&
	       order->queue.items[order->released].record.time <= order->latest_of_last_round)
		order->released++;
	order->latest_of_last_round = order->latest;
}

void record_order_release(struct record_order *order, bool all)
{
	sort_queue(order);
	order->released = all ? order->queue.count : (order->queue.count + 1) / 2;
}
