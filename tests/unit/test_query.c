#include "client/profile/query.h"
#include "common/base/file.h"
#include "common/perfdata/format.h"
#include "tests/support/check.h"

#include <sys/mman.h>

#define SAMPLES 100ULL
#define RECORD_ATTR_IN_PIPE 64

struct fixture {
	int fd;
	struct selection_options options;
	struct code_tables *code;
};

static void add_record(struct buffer *out, uint32_t type, const void *body, size_t size)
{
	struct perf_event_header header = {type, PERF_RECORD_MISC_USER,
					   (uint16_t)(sizeof(header) + size)};

	buffer_add(out, &header, sizeof(header));
	buffer_add(out, body, size);
}

/* A pipe's layout. Sample N comes at second N, in thread 1 + N % 2, with a period of N. */
static int set_up(void **state)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.sample_type =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD,
	};
	AUTO_CLEAR(buffer_clear) struct buffer bytes = {0};
	struct fixture *fixture = NEW(struct fixture);

	buffer_add_u64(&bytes, PERFDATA_MAGIC);
	buffer_add_u64(&bytes, 2 * sizeof(uint64_t));
	add_record(&bytes, RECORD_ATTR_IN_PIPE, &attr, sizeof(attr));
	for (uint64_t n = 1; n <= SAMPLES; n++)
		add_record(&bytes, PERF_RECORD_SAMPLE,
			   (uint64_t[]){0x1000 + n % 5, (1 + n % 2) << 32 | 1, n * NS_PER_S, n},
			   4 * sizeof(uint64_t));
	fixture->fd = memfd_create("recording", 0);
	assert_true(file_write_all(fixture->fd, bytes.data, bytes.size));
	VECTOR_PUSH(&fixture->options.sources, xasprintf("/proc/self/fd/%d", fixture->fd));
	fixture->code = code_tables_new(&fixture->options.reading);
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	code_tables_free(fixture->code);
	selection_options_clear(&fixture->options);
	fd_close(&fixture->fd);
	free(fixture);
	return 0;
}

static struct profile *query(struct fixture *fixture, struct profile_needs needs)
{
	struct profile *profile = NULL;

	assert_ok(query_run(&fixture->options, &needs, fixture->code, &profile));
	return profile;
}

static void queries_share_their_code_and_not_their_sums(void **state)
{
	struct fixture *fixture = *state;
	AUTO(profile_free)
	struct profile *whole = query(fixture, (struct profile_needs){.detail = FRAMES_ADDRESSES});

	fixture->options.reading.range.first = 91 * NS_PER_S;
	strings_add(&fixture->options.filters.where, "tid=1");

	AUTO(profile_free)
	struct profile *part = query(fixture, (struct profile_needs){.detail = FRAMES_ADDRESSES});

	assert_int_equal(whole->measure->value, SAMPLES * (SAMPLES + 1) / 2);
	assert_int_equal(part->measure->value, 92 + 94 + 96 + 98 + 100);
	assert_int_equal(part->summary.recorded_ns, 9 * NS_PER_S);
	assert_int_equal(whole->frames.count, 5);
	/* Samples 2 and 92 are at the same address. */
	assert_ptr_equal(whole->frames.items[1], part->frames.items[0]);
}

static void cells_are_kept_apart_by_bucket_and_label(void **state)
{
	AUTO(profile_free)
	struct profile *profile = query(*state, (struct profile_needs){
							.labels = {(char *[]){"tid"}, 1, 1},
							.step = 10 * NS_PER_S,
						});

	assert_int_equal(profile->buckets.count, 11);
	assert_int_equal(profile->cells.count, 2 * 10 + 1);
	VECTOR_EACH(cell, &profile->cells) {
		uint64_t start = profile->buckets.items[cell->key.bucket] / NS_PER_S, sum = 0;
		bool odd = *label_sets_text(&profile->labels, cell->key.labels, 0) == '2';

		for (uint64_t n = start + odd; n < start + 10 && n <= SAMPLES; n += 2)
			sum += n;
		assert_int_equal(cell->reading.value, sum);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(queries_share_their_code_and_not_their_sums, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(cells_are_kept_apart_by_bucket_and_label, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
