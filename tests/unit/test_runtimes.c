/* How captures find their samples, and how much of a target's memory one stack may read. */
#include "common/base/units.h"
#include "daemon/runtimes/capture_queue.h"
#include "daemon/runtimes/process_memory.h"
#include "tests/support/check.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define START (10 * NS_PER_S)

static struct capture_header at(int32_t tid, uint64_t microseconds, uint64_t sp)
{
	return (struct capture_header){
		.tid = tid, .time = START + microseconds * NS_PER_US, .ip = 0x1000, .sp = sp};
}

static void add(struct capture_queue *queue, struct capture_header header, enum capture_kind kind,
		char mark)
{
	header.kind = kind;
	capture_queue_add(queue, &header, cursor_over(&mark, 1));
}

static int find(struct capture_queue *queue, struct capture_header sample)
{
	struct cursor payload = capture_queue_find(queue, &sample);

	return cursor_u8(&payload);
}

TEST(a_sample_gets_the_nearest_capture_of_its_own_thread_and_place)
{
	AUTO_CLEAR(capture_queue_clear) struct capture_queue queue = {0};

	add(&queue, at(1, 0, 64), CAPTURE_OF_SAMPLE, 'a');
	add(&queue, at(2, 99, 64), CAPTURE_OF_SAMPLE, 'x');
	add(&queue, at(1, 95, 64), CAPTURE_OF_SAMPLE, 'b');
	add(&queue, at(1, 205, 64), CAPTURE_OF_SAMPLE, 'c');
	assert_int_equal(find(&queue, at(1, 5, 64)), 'a');
	assert_int_equal(find(&queue, at(1, 100, 64)), 'b');
	assert_int_equal(find(&queue, at(1, 200, 64)), 'c');
	assert_int_equal(find(&queue, at(1, 205, 128)), 0);
	assert_int_equal(find(&queue, at(1, 10000, 64)), 0);
}

TEST(a_sleepers_capture_serves_its_threads_next_sample_alone)
{
	AUTO_CLEAR(capture_queue_clear) struct capture_queue queue = {0};

	add(&queue, at(1, 5000, 64), CAPTURE_OF_SLEEPER, 'a');
	add(&queue, at(2, 5000, 64), CAPTURE_OF_SLEEPER, 'b');
	assert_int_equal(find(&queue, at(1, 4999, 64)), 0);
	assert_int_equal(find(&queue, at(1, 90000, 64)), 'a');
	assert_int_equal(find(&queue, at(1, 90001, 64)), 0);
	assert_int_equal(find(&queue, at(2, 6000, 128)), 0);
	assert_int_equal(find(&queue, at(2, 90000, 64)), 0);
}

TEST(a_loop_in_the_memory_ends_and_the_next_stack_is_read_again)
{
	struct memory_cache *cache = memory_cache_new();
	struct process_memory *memory = process_memory_open(cache, getpid());
	static uint64_t link;
	size_t steps = 0;

	link = (uintptr_t)&link;
	for (uint64_t next = link; next; steps++)
		next = process_memory_u64(memory, next);
	assert_int_equal(steps, (1 << 20) + 1);
	process_memory_renew_budget(memory);
	assert_int_equal(process_memory_u64(memory, link), link);
	process_memory_close(memory);
	memory_cache_free(cache);
}

TEST(a_read_that_runs_off_its_mapping_fails_and_a_refresh_shows_changes)
{
	struct memory_cache *cache = memory_cache_new();
	struct process_memory *memory = process_memory_open(cache, getpid());
	char *pages =
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t last = (uintptr_t)pages + PAGE - 4;
	char text[64];

	/* The first read starts a thread, whose memory could otherwise fill the hole. */
	memcpy(pages + PAGE - 4, "end", 4);
	assert_true(process_memory_read_text(memory, last, text, sizeof(text)));
	munmap(pages + PAGE, PAGE);
	pages[PAGE - 4] = 'a';
	memory_cache_refresh(cache);
	assert_true(process_memory_read_text(memory, last, text, sizeof(text)));
	assert_string_equal(text, "and");
	assert_false(process_memory_read(memory, last, text, 8));
	assert_int_equal(text[0], 0);
	munmap(pages, PAGE);
	process_memory_close(memory);
	memory_cache_free(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_gets_the_nearest_capture_of_its_own_thread_and_place),
		cmocka_unit_test(a_sleepers_capture_serves_its_threads_next_sample_alone),
		cmocka_unit_test(a_loop_in_the_memory_ends_and_the_next_stack_is_read_again),
		cmocka_unit_test(
			a_read_that_runs_off_its_mapping_fails_and_a_refresh_shows_changes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
