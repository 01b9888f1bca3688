#include "common/perfdata/totals.h"
#include "daemon/binaries/idle_map.h"
#include "tests/support/check.h"

#define SECONDS(count) ((count)*NS_PER_S)

struct draft {
	struct totals totals;
	struct notes notes;
	struct buffer section;
	struct cursor rest;
};

/* Record time 100 s is 50 s into a minute. */
static void draft_init(struct draft *draft)
{
	*draft = (struct draft){0};
	VECTOR_PUSH(&draft->notes.clocks,
		    (struct clock_pair){.time = SECONDS(100), .wall = SECONDS(6050)});
}

static void draft_clear(struct draft *draft)
{
	totals_clear(&draft->totals);
	notes_clear(&draft->notes);
	buffer_clear(&draft->section);
}

/* With a state, it is a wait that ends at `time` and is written a second later. */
static void add(struct draft *draft, uint32_t event, uint64_t time, uint64_t period,
		enum wait_state state)
{
	struct sample data = {.origin.time = time + (state ? SECONDS(1) : 0), .period = period};

	data.address =
		wait_slice_address(&(struct wait_slice){state, .end = time}, data.origin.time);
	totals_add(&draft->totals,
		   &(struct totals_sample){{event, .comm = "app"}, &data, "/a", .is_wait = state},
		   &draft->notes);
	draft->notes.samples++;
}

static bool finish(struct draft *draft)
{
	struct totals_header header;

	totals_encode(&draft->totals, &draft->notes, &draft->section);
	return totals_open(&draft->section, UINT32_MAX, &header, &draft->rest);
}

static void assert_rows(struct draft *draft, const struct totals_row *rows, size_t count)
{
	struct totals_entry entry;

	assert_true(totals_next(&draft->rest, &entry));
	assert_string_equal(entry.series.key.comm, "app");
	assert_string_equal(entry.cgroup, "/a");
	assert_int_equal(entry.rows.left, count * sizeof(*rows));
	assert_memory_equal(entry.rows.at, rows, entry.rows.left);
}

TEST(samples_go_by_the_minute_of_the_wall_clock)
{
	AUTO_CLEAR(draft_clear) struct draft draft;

	draft_init(&draft);
	add(&draft, 0, SECONDS(110), 4, WAIT_UNKNOWN);
	add(&draft, 0, SECONDS(110) - 1, 1, WAIT_UNKNOWN);
	add(&draft, 0, SECONDS(100), 2, WAIT_UNKNOWN);
	add(&draft, 0, SECONDS(300), 8, WAIT_UNKNOWN);
	assert_true(finish(&draft));
	assert_rows(&draft, (struct totals_row[]){{0, 2, 3}, {1, 1, 4}, {4, 1, 8}}, 3);
}

TEST(a_wait_is_divided_among_its_minutes_and_counts_in_the_last)
{
	AUTO_CLEAR(draft_clear) struct draft draft;

	draft_init(&draft);
	add(&draft, 0, SECONDS(170), SECONDS(125), WAIT_DISK);
	add(&draft, 0, SECONDS(171), SECONDS(1), WAIT_RUNNABLE);
	assert_true(finish(&draft));
	assert_rows(&draft,
		    (struct totals_row[]){
			    {-1, 0, SECONDS(5)}, {0, 0, SECONDS(60)}, {1, 1, SECONDS(60)}},
		    3);
	assert_rows(&draft, (struct totals_row[]){{2, 1, SECONDS(1)}}, 1);
}

TEST(totals_that_lack_a_sample_or_have_outgrown_their_room_are_left_out)
{
	for (int fault = 0; fault < 4; fault++) {
		AUTO_CLEAR(draft_clear) struct draft draft;

		draft_init(&draft);
		add(&draft, 0, SECONDS(100), 1, WAIT_UNKNOWN);
		draft.notes.samples += fault == 0;
		for (uint32_t i = 0; i < 70000 && fault; i++)
			add(&draft, fault == 1 ? i : 0, SECONDS(fault == 2 ? 60 * i : 100),
			    fault == 3 ? UINT64_MAX / 1000 : 1, WAIT_UNKNOWN);
		assert_false(finish(&draft));
		assert_int_equal(draft.section.size, 0);
	}
}

TEST(every_changed_byte_is_noticed)
{
	AUTO_CLEAR(draft_clear) struct draft draft;
	struct totals_header header;

	draft_init(&draft);
	add(&draft, 0, SECONDS(100), 1, WAIT_UNKNOWN);
	assert_true(finish(&draft));
	for (size_t i = 0; i < draft.section.size; i++) {
		draft.section.data[i] ^= 1;
		assert_false(totals_open(&draft.section, 1, &header, &draft.rest));
		draft.section.data[i] ^= 1;
	}
}

#define IS_IDLE(map, ip_, ...)                                                                     \
	idle_map_is_idle(map, &(struct sample){.misc = PERF_RECORD_MISC_KERNEL,                    \
					       .ip = (ip_),                                        \
					       .callchain = (uint64_t[]){__VA_ARGS__},             \
					       .callchain_length =                                 \
						       ARRAY_SIZE(((uint64_t[]){__VA_ARGS__}))})

TEST(pid_0_is_idle_outside_interrupts)
{
	char kallsyms[] = "1000 T do_idle\n2000 T ktime_get\n3000 T __irqentry_text_start\n"
			  "3000 T asm_sysvec_apic_timer_interrupt\n4000 t pv_native_safe_halt\n"
			  "5000 T _etext\n6000 D irq_exit_count\n";
	AUTO_CLEAR(idle_map_clear) struct idle_map map = {0};
	const uint64_t kernel = PERF_CONTEXT_KERNEL;

	idle_map_fill(&map, kallsyms);
	assert_true(IS_IDLE(&map, 0x2001, kernel, 0x2001, 0x1001));
	assert_false(IS_IDLE(&map, 0x2001, kernel, 0x2001, 0x3001, 0x4001, 0x1001));
	/* A return address may be the first byte of the next function. */
	assert_true(IS_IDLE(&map, 0x4001, kernel, 0x4001, 0x3000));
	assert_false(IS_IDLE(&map, 0x4001, kernel, 0x4001, PERF_CONTEXT_USER, 0x10));
	/* Without callers, the function itself must be one that an idle CPU is found in. */
	assert_true(IS_IDLE(&map, 0x4001, kernel));
	assert_false(IS_IDLE(&map, 0x2001, kernel));
	assert_true(IS_IDLE(&map, 0x6001, kernel));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(samples_go_by_the_minute_of_the_wall_clock),
		cmocka_unit_test(a_wait_is_divided_among_its_minutes_and_counts_in_the_last),
		cmocka_unit_test(
			totals_that_lack_a_sample_or_have_outgrown_their_room_are_left_out),
		cmocka_unit_test(every_changed_byte_is_noticed),
		cmocka_unit_test(pid_0_is_idle_outside_interrupts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
