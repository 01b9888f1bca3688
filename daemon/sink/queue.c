#include "daemon/sink/queue.h"

#include "common/base/units.h"
#include "daemon/binaries/catalog.h"
#include "daemon/sink/trace_loan.h"

#include <utlist.h>

/* A spare goes when it has lain unused for this long, and all go when no batch is this large. */
#define LINGER (3 * NS_PER_S)
#define BUSY_SIZE (64 * KIB)
#define SPARES_MAX 8

void batch_free(struct batch *batch)
{
	for (struct cursor rest = cursor_over(batch->records.data, batch->records.size);
	     rest.left;) {
		const struct perf_event_header *record = records_next(&rest);

		if (record->type == RECORD_QUEUED_MAPPING)
			binary_unref(((const struct queued_mapping *)record)->binary);
	}
	VECTOR_EACH(command, &batch->commands)
		if (command->kind == COMMAND_AUX && command->aux.chunk.loan)
			trace_loan_drop(command->aux.chunk.loan);
	VECTOR_CLEAR(&batch->commands);
	buffer_clear(&batch->records);
	buffer_clear(&batch->trace);
	free(batch);
}

struct perf_event_header *batch_add_mapping(struct batch *batch,
					    const struct perf_event_header *record,
					    struct binary *binary)
{
	size_t size = sizeof(struct queued_mapping) + record->size;
	struct queued_mapping *mapping = buffer_extend(&batch->records, size);

	mapping->header =
		(struct perf_event_header){.type = RECORD_QUEUED_MAPPING, .size = (uint16_t)size};
	mapping->binary = binary;
	return memcpy(mapping->mmap, record, record->size);
}

static void batches_free(struct batch *list)
{
	struct batch *batch, *next;

	LL_FOREACH_SAFE(list, batch, next)
		batch_free(batch);
}

void queue_init(struct queue *queue)
{
	*queue = (struct queue){0};
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->filled, NULL);
}

void queue_clear(struct queue *queue)
{
	batches_free(queue->waiting);
	batches_free(queue->spare);
	pthread_cond_destroy(&queue->filled);
	pthread_mutex_destroy(&queue->lock);
}

struct batch *queue_exchange(struct queue *queue, struct batch *full)
{
	queue->bytes += batch_size(full);
	pthread_mutex_lock(&queue->lock);
	DL_APPEND(queue->waiting, full);
	queue->unoffered = queue->unoffered ?: full;

	struct batch *empty = queue->spare;

	if (empty)
		queue->spare = empty->next;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->filled);
	return empty ? empty : NEW(struct batch);
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->filled);
}

/* With the lock held. Spares outlast a lull, since fresh memory costs a fault for each page. */
static void await_batch(struct queue *queue)
{
	struct timespec deadline = timespec_from_ns(queue->busy_until);

	if (!queue->busy_until) {
		pthread_cond_wait(&queue->filled, &queue->lock);
	} else if (clock_now(CLOCK_MONOTONIC) < queue->busy_until) {
		pthread_cond_clockwait(&queue->filled, &queue->lock, CLOCK_MONOTONIC, &deadline);
	} else {
		struct batch *surplus = MOVE(queue->spare);

		queue->busy_until = 0;
		pthread_mutex_unlock(&queue->lock);
		batches_free(surplus);
		pthread_mutex_lock(&queue->lock);
	}
}

struct batch *queue_take(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (!queue->waiting && !queue->closed)
		await_batch(queue);

	struct batch *batch = queue->waiting;

	if (batch && batch == queue->unoffered)
		queue->unoffered = batch->next;
	if (batch)
		DL_DELETE(queue->waiting, batch);
	pthread_mutex_unlock(&queue->lock);
	return batch;
}

struct batch *queue_next_unoffered(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	struct batch *batch = queue->unoffered;

	if (batch)
		queue->unoffered = batch->next;
	pthread_mutex_unlock(&queue->lock);
	return batch;
}

/* With the lock held. Otherwise a busy session would keep what its worst moment needed. */
static struct batch *take_surplus(struct queue *queue, uint64_t now)
{
	struct batch **link = &queue->spare;

	for (int kept = 0; *link && kept < SPARES_MAX && now < (*link)->spare_until; kept++)
		link = &(*link)->next;
	return MOVE(*link);
}

void queue_recycle(struct queue *queue, struct batch *batch)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC);

	batch->spare_until = now + LINGER;
	if (batch_size(batch) >= BUSY_SIZE)
		queue->busy_until = batch->spare_until;
	queue->bytes -= batch_size(batch);
	batch->records.size = batch->trace.size = batch->lent = 0;
	batch->commands.count = 0;
	batch->offered = false;
	if (!queue->busy_until && batch->records.capacity + batch->trace.capacity > 4 * BUSY_SIZE) {
		buffer_clear(&batch->records);
		buffer_clear(&batch->trace);
	}

	pthread_mutex_lock(&queue->lock);
	LL_PREPEND(queue->spare, batch);

	struct batch *surplus = take_surplus(queue, now);

	pthread_mutex_unlock(&queue->lock);
	batches_free(surplus);
}
