#include "common/base/units.h"
#include "daemon/sink/queue.h"
#include "tests/support/check.h"

#include <utlist.h>

/* The collector hands over `count` full batches before the sink gets to any of them. */
static struct batch *burst(struct queue *queue, struct batch *batch, int count)
{
	for (int i = 0; i < count; i++) {
		buffer_add_zeros(&batch->records, MIB);
		batch = queue_exchange(queue, batch);
	}
	for (int i = 0; i < count; i++) {
		struct batch *taken = queue_take(queue);

		queue_recycle(queue, taken);
		taken->spare_until = UINT64_MAX;
	}
	return batch;
}

static int count_spares(const struct queue *queue)
{
	struct batch *batch;
	int count;

	LL_COUNT(queue->spare, batch, count);
	return count;
}

TEST(a_burst_leaves_a_few_spares_that_keep_their_memory)
{
	struct queue queue;

	queue_init(&queue);

	struct batch *batch = burst(&queue, NEW(struct batch), 20);

	assert_int_equal(queue.bytes, 0);
	assert_int_equal(count_spares(&queue), 8);
	batch = burst(&queue, batch, 1);
	assert_int_equal(batch->records.size, 0);
	assert_true(batch->records.capacity >= MIB);
	batch_free(batch);
	queue_clear(&queue);
}

TEST(unused_spares_go_although_the_queue_stays_busy)
{
	struct queue queue;
	struct batch *spare;

	queue_init(&queue);

	struct batch *batch = burst(&queue, NEW(struct batch), 5);

	assert_int_equal(count_spares(&queue), 5);
	LL_FOREACH(queue.spare, spare)
		spare->spare_until = 0;
	batch = burst(&queue, batch, 1);
	assert_int_equal(count_spares(&queue), 1);
	batch_free(batch);
	queue_clear(&queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_burst_leaves_a_few_spares_that_keep_their_memory),
		cmocka_unit_test(unused_spares_go_although_the_queue_stays_busy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
