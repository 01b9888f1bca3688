/* Rotation, the memory ring and disk faults, on made-up processes whose history is known. */
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/perfdata/notes.h"
#include "daemon/sink/record_ring.h"
#include "daemon/storage/file_info.h"
#include "tests/support/check.h"
#include "tests/support/sink_rig.h"

#include <signal.h>
#include <sys/resource.h>

static void play(struct sink_rig *rig, size_t steps, bool with_requests)
{
	while (steps--) {
		uint64_t choice = sink_rig_random(rig, 1000);

		if (choice < 900)
			sink_rig_add_sample(rig);
		else if (choice < 950)
			sink_rig_change(rig, &rig->processes[sink_rig_random(rig, RIG_PROCESSES)],
					false);
		else
			sink_rig_end_round(rig);
		if (choice == 999 && with_requests)
			sink_switch_output(rig->sink,
					   &(struct output_switch){.reason = FILE_REASON_REQUEST});
	}
	sink_rig_end_round(rig);
}

struct contents {
	uint64_t first, count; /* of the samples, which follow each other */
	uint64_t lost;
};

static struct contents check_file(const struct sink_rig *rig, size_t index)
{
	AUTO_CLEAR(rig_reading_clear) struct rig_reading reading;
	const struct file_info *file = rig->files.items[index];
	struct contents contents = {0};
	struct sample sample;

	rig_reading_open(&reading, rig, index);
	for (const struct perfdata_record *record;
	     (record = perfdata_reader_next(reading.reader));) {
		struct cursor body = record_body(record->header);

		assert_true(task_table_apply(reading.tasks, record->header, record->time));
		if (record->header->type == PERF_RECORD_LOST_SAMPLES)
			contents.lost += cursor_u64(&body);
		if (record->header->type != PERF_RECORD_SAMPLE)
			continue;
		assert_true(sample_parse(&record->event->attr, record->header, &sample));
		if (!contents.count)
			contents.first = sample.period;
		assert_int_equal(sample.period, contents.first + contents.count++);
		rig_reading_check(&reading, &rig->samples.items[sample.period]);

		const struct clock_pair *clock = &perfdata_reader_info(reading.reader)->clock;

		assert_in_range(clock->wall + record->time - clock->time, file->start, file->end);
	}
	assert_int_equal(file->samples, contents.count);
	assert_int_equal(file->lost, contents.lost);
	return contents;
}

TEST(any_rotation_holds_each_sample_once_in_a_file_that_stands_alone)
{
	uint64_t reasons = 0;

	for (uint64_t seed = 0; seed < 12; seed++) {
		AUTO_CLEAR(sink_rig_clear) struct sink_rig rig;
		uint64_t next = 0;

		sink_rig_init(&rig, seed);
		rig.options.compress = seed % 2;
		rig.options.rotate_size = seed % 3 ? 1000 + sink_rig_random(&rig, 20000) : 0;
		rig.options.rotate_every = seed % 4 ? sink_rig_random(&rig, 4 * NS_PER_MS) : 0;
		sink_rig_start(&rig, NULL);
		play(&rig, 10000, true);
		sink_finish(rig.sink, FILE_REASON_STOP, false);

		for (size_t i = 0; i < rig.files.count; i++) {
			struct contents contents = check_file(&rig, i);

			assert_int_equal(rig.files.items[i]->sequence, i + 1);
			assert_true(!contents.count || contents.first == next);
			next += contents.count;
			reasons |= 1U << rig.files.items[i]->reason;
		}
		assert_int_equal(next, rig.samples.count);
	}
	assert_int_equal(reasons, 1 << FILE_REASON_SIZE | 1 << FILE_REASON_TIME |
					  1 << FILE_REASON_REQUEST | 1 << FILE_REASON_STOP);
}

TEST(a_snapshot_has_the_newest_samples_and_their_names_wherever_the_ring_wraps)
{
	for (uint64_t seed = 0; seed < 8; seed++) {
		AUTO_CLEAR(sink_rig_clear) struct sink_rig rig;
		uint64_t ends[5];

		sink_rig_init(&rig, seed);
		rig.options.mode = MODE_RING;
		rig.options.compress = 0;
		rig.options.ring_size = 64 * KIB + sink_rig_random(&rig, 5000);
		sink_rig_start(&rig, NULL);
		for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
			play(&rig, 1500 + sink_rig_random(&rig, 5000), false);
			sink_switch_output(rig.sink,
					   &(struct output_switch){.reason = FILE_REASON_REQUEST});
			ends[i] = rig.samples.count;
		}
		sink_finish(rig.sink, FILE_REASON_STOP, false);

		assert_int_equal(rig.files.count, ARRAY_SIZE(ends));
		for (size_t i = 0; i < rig.files.count; i++) {
			struct contents contents = check_file(&rig, i);

			assert_int_equal(contents.first + contents.count, ends[i]);
			assert_in_range(rig.files.items[i]->bytes, rig.options.ring_size * 3 / 4,
					rig.options.ring_size);
		}
	}
}

/* With only the first `words` words of its body. */
static void add_short_record(struct sink_rig *rig, uint32_t type, size_t words)
{
	struct record_origin origin = sink_rig_origin(rig, RIG_FIRST_PID, 0);
	const uint64_t head[] = {1, RIG_CODE_ADDRESS, 0, origin.time};
	struct buffer *batch = sink_batch(rig->sink);
	size_t start = compose_begin(batch, type, PERF_RECORD_MISC_USER);

	buffer_add(batch, head, words * sizeof(uint64_t));
	compose_end(batch, start, NULL);
}

TEST(a_record_that_fails_to_parse_is_counted_as_lost_in_the_totals_and_the_file)
{
	for (enum session_mode mode = MODE_STREAM; mode <= MODE_RING; mode++) {
		AUTO_CLEAR(sink_rig_clear) struct sink_rig rig;
		AUTO_CLEAR(notes_clear) struct notes notes = {0};

		sink_rig_init(&rig, 1);
		rig.options.mode = mode;
		sink_rig_start(&rig, NULL);
		play(&rig, 100, false);
		add_short_record(&rig, PERF_RECORD_SAMPLE, 1);
		add_short_record(&rig, PERF_RECORD_SAMPLE, 4);
		add_short_record(&rig, PERF_RECORD_COMM, 1);
		add_short_record(&rig, PERF_RECORD_FORK, 2);
		add_short_record(&rig, PERF_RECORD_MMAP2, 4);
		play(&rig, 100, false);
		sink_finish(rig.sink, FILE_REASON_STOP, true);

		struct contents contents = check_file(&rig, 0);

		assert_int_equal(contents.count, rig.samples.count);
		assert_int_equal(contents.lost, 2);
		assert_int_equal(rig.totals.lost, 2);
		assert_int_equal(rig.totals.lost_sideband, 3);

		AUTO_CLOSE int fd =
			openat(rig.dir_fd, rig.files.items[0]->name, O_RDONLY | O_CLOEXEC);

		assert_ok(notes_read(fd, &notes));
		assert_int_equal(notes.lost_sideband, 3);
	}
}

static bool covers_call(enum session_mode mode, size_t steps_in_call)
{
	AUTO_CLEAR(sink_rig_clear) struct sink_rig rig;
	struct output_switch cut = {.reason = FILE_REASON_TRIGGER, .trigger.text = "slow:f>1ms"};

	sink_rig_init(&rig, 1);
	rig.options.mode = mode;
	rig.options.compress = 0;
	rig.options.ring_size = rig.options.rotate_size = 64 * KIB;
	sink_rig_start(&rig, NULL);
	play(&rig, 1500, false);
	cut.trigger.call_start = rig.time;
	play(&rig, steps_in_call, false);
	sink_switch_output(rig.sink, &cut);
	sink_finish(rig.sink, FILE_REASON_STOP, true);

	const struct file_info *file = rig.files.items[rig.files.count - 2];

	assert_string_equal(file->trigger.text, "slow:f>1ms");
	return file->trigger.covers_call;
}

TEST(a_file_says_whether_it_reaches_back_to_the_start_of_a_slow_call)
{
	assert_true(covers_call(MODE_RING, 100));
	assert_false(covers_call(MODE_RING, 3000));
	assert_true(covers_call(MODE_STREAM, 100));
	assert_false(covers_call(MODE_STREAM, 3000));
}

static bool has_fault(struct sink_rig *rig)
{
	pthread_mutex_lock(&rig->lock);

	bool found = rig->faults;

	pthread_mutex_unlock(&rig->lock);
	return found;
}

TEST(after_a_disk_fault_every_sample_is_in_a_file_or_counted_as_lost)
{
	AUTO_CLEAR(sink_rig_clear) struct sink_rig rig;
	uint64_t samples = 0, lost = 0;
	struct rlimit before;

	sink_rig_init(&rig, 3);
	rig.options.compress = 0;
	getrlimit(RLIMIT_FSIZE, &before);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){100 * KIB, before.rlim_max});
	sink_rig_start(&rig, NULL);
	play(&rig, 12000, false);
	rig.time += NS_PER_S;
	sink_rig_end_round(&rig);
	while (!has_fault(&rig))
		nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
	setrlimit(RLIMIT_FSIZE, &before);
	sink_resume(rig.sink);
	play(&rig, 1000, false);
	sink_finish(rig.sink, FILE_REASON_STOP, false);

	assert_int_equal(rig.faults, 1);
	assert_int_equal(rig.files.count, 2);
	assert_int_equal(rig.files.items[0]->reason, FILE_REASON_DISK);
	for (size_t i = 0; i < rig.files.count; i++) {
		struct contents contents = check_file(&rig, i);

		assert_true(contents.count > 500);
		samples += contents.count;
		lost += contents.lost;
	}
	assert_int_equal(samples + lost, rig.samples.count);
	assert_int_equal(rig.totals.lost, lost);
}

TEST(the_end_of_a_burst_reaches_the_file_within_a_second_though_nothing_follows)
{
	AUTO_CLEAR(sink_rig_clear) struct sink_rig rig;
	uint64_t shown = 0;

	sink_rig_init(&rig, 4);
	sink_rig_start(&rig, NULL);
	sink_rig_end_round(&rig);
	for (int i = 0; i < 20000; i++)
		sink_rig_add_sample(&rig);
	for (int i = 0; i < 10; i++) {
		sink_rig_end_round(&rig);
		rig.time += 100 * NS_PER_MS;
	}
	for (int i = 0; i < 30000 && shown < rig.samples.count; i++) {
		struct file_info file;

		nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
		assert_true(sink_open_file(rig.sink, &file));
		shown = file.samples;
		file_info_clear(&file);
	}
	assert_int_equal(shown, 20000);
}

TEST(a_sink_that_never_finishes_leaves_no_file)
{
	AUTO_CLEAR(sink_rig_clear) struct sink_rig rig;
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	struct file_info file;

	sink_rig_init(&rig, 1);
	sink_rig_start(&rig, NULL);
	assert_true(sink_open_file(rig.sink, &file));
	assert_string_equal(file.name, "00000001-20231114T221321Z.perf.data.open");
	file_info_clear(&file);
	sink_free(MOVE(rig.sink));
	assert_ok(directory_list(rig.dir_fd, ".", &names));
	assert_int_equal(names.count, 1);
	assert_string_equal(names.items[0], "binaries");
}

TEST(only_a_sessions_own_file_names_are_recognised)
{
	static const char *const others[] = {
		"1-20261225T050607Z.perf.data",
		"00000001-20261225T050607Z.perf.dat",
		"00000001-20261225T050607Z.perf.data.old",
		"00000001-2026122xT050607Z.perf.data",
		"00000001",
	};
	uint64_t sequence;
	bool open;

	assert_true(file_name_parse("123456789-20261225T050607Z.perf.data.open", &sequence, &open));
	assert_int_equal(sequence, 123456789);
	assert_true(open);
	assert_true(file_name_parse("00000002-20261225T050607Z.perf.data", &sequence, &open));
	assert_false(open);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(file_name_parse(others[i], &sequence, &open));
}

TEST(the_record_ring_keeps_an_unbroken_run_of_the_newest_records)
{
	for (uint64_t round = 0; round < 40; round++) {
		AUTO_CLEAR(record_ring_clear) struct record_ring ring;
		uint64_t seed = round;
		uint32_t oldest = 0;

		assert_ok(record_ring_init(&ring, 128 + 4 * round));
		for (uint32_t number = 0; number < 500; number++) {
			struct perf_event_header record[16] = {
				{number, 0, (uint16_t)(8 + 8 * (seeded_random(&seed) % 16))}};
			uint32_t expected;

			for (; !record_ring_push(&ring, record); oldest++)
				record_ring_pop(&ring);
			expected = oldest;
			for (const struct perf_event_header *kept = record_ring_oldest(&ring); kept;
			     kept = record_ring_after(&ring, kept))
				assert_int_equal(kept->type, expected++);
			assert_int_equal(expected, number + 1);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_rotation_holds_each_sample_once_in_a_file_that_stands_alone),
		cmocka_unit_test(
			a_snapshot_has_the_newest_samples_and_their_names_wherever_the_ring_wraps),
		cmocka_unit_test(a_file_says_whether_it_reaches_back_to_the_start_of_a_slow_call),
		cmocka_unit_test(after_a_disk_fault_every_sample_is_in_a_file_or_counted_as_lost),
		cmocka_unit_test(
			the_end_of_a_burst_reaches_the_file_within_a_second_though_nothing_follows),
		cmocka_unit_test(
			a_record_that_fails_to_parse_is_counted_as_lost_in_the_totals_and_the_file),
		cmocka_unit_test(a_sink_that_never_finishes_leaves_no_file),
		cmocka_unit_test(only_a_sessions_own_file_names_are_recognised),
		cmocka_unit_test(the_record_ring_keeps_an_unbroken_run_of_the_newest_records),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
