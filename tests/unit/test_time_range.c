#include "client/sources/time_range.h"
#include "common/base/units.h"
#include "tests/support/check.h"

/* From date(1): 2023-11-14 12:00:00 UTC, which is 13:00 in the zone of these tests. */
#define NOON (1699963200 * NS_PER_S)
#define MINUTE (60 * NS_PER_S)
#define HOUR (60 * MINUTE)

static uint64_t moment(const char *text)
{
	struct moment time = {0};

	assert_ok(moment_parse(text, NOON, 0, &time));
	return time.wall;
}

TEST(a_time_can_count_back_from_now)
{
	assert_int_equal(moment("now"), NOON);
	assert_int_equal(moment("-10m"), NOON - 10 * MINUTE);
	assert_int_equal(moment("-1h30m"), NOON - 90 * MINUTE);
	assert_int_equal(moment("10min ago"), NOON - 10 * MINUTE);
}

TEST(a_time_of_day_is_the_latest_one_that_has_passed)
{
	assert_int_equal(moment("12:05"), NOON - 55 * MINUTE);
	assert_int_equal(moment("13:00:00"), NOON);
	assert_int_equal(moment("14:05"), NOON + 65 * MINUTE - 24 * HOUR);
	assert_int_equal(moment("11:30Z"), NOON - 30 * MINUTE);
}

TEST(a_date_is_local_unless_it_says_otherwise)
{
	assert_int_equal(moment("2023-11-14"), NOON - 13 * HOUR);
	assert_int_equal(moment("2023-11-14 13:00"), NOON);
	assert_int_equal(moment("2023-11-14 12:00 UTC"), NOON);
	assert_int_equal(moment("2023-11-14T12:00:01.25Z"), NOON + 1250 * NS_PER_MS);
	assert_int_equal(moment("2023-11-14T06:30:00-05:30"), NOON);
	assert_int_equal(moment("2023-07-14 14:00"), NOON - HOUR * 24 * 123); /* summer time */
	assert_int_equal(moment("today"), NOON - 13 * HOUR);
	assert_int_equal(moment("yesterday"), NOON - 37 * HOUR);
	assert_int_equal(moment("yesterday 12:05"), NOON - 24 * HOUR - 55 * MINUTE);
}

TEST(what_is_no_time_is_refused)
{
	static const char *const texts[] = {"",		  "-",	 "soon",   "25:00", "12:00x",
					    "2023-02-30", "-1y", "today1", " ago"};
	struct moment time;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_fails(moment_parse(texts[i], NOON, 0, &time), "is not a time");
}

TEST(a_range_ends_after_it_starts)
{
	struct time_range range;

	assert_ok(time_range_parse("12:55..13:10", NOON, &range));
	assert_int_equal(range.since, NOON - 5 * MINUTE);
	assert_int_equal(range.until, NOON + 10 * MINUTE);
	assert_ok(time_range_parse("23:50..00:10", NOON, &range));
	assert_int_equal(range.until - range.since, 20 * MINUTE);
	assert_fails(time_range_parse("-1h..-2h", NOON, &range), "ends before");
}

/* From date(1). The clocks of these tests go back at 01:00 UTC, and forward at 01:00 UTC. */
#define AUTUMN (1698541200 * NS_PER_S)
#define SPRING (1679792400 * NS_PER_S)

TEST(an_hour_that_comes_twice_is_read_only_where_it_can_mean_one_thing)
{
	struct time_range range;
	struct moment time;

	assert_fails(moment_parse("2023-10-29 02:30", NOON, 0, &time),
		     "02:30 +02:00' for the first");
	assert_fails(moment_parse("02:10", AUTUMN + 20 * MINUTE, 0, &time), "is ambiguous");
	assert_fails(time_range_parse("01:50..02:20", AUTUMN + 2 * HOUR, &range), "is ambiguous");
	assert_int_equal(moment("2023-10-29 02:30 +01:00"), AUTUMN + 30 * MINUTE);
	assert_ok(time_range_parse("02:45..02:02", AUTUMN + 20 * MINUTE, &range));
	assert_int_equal(range.since, AUTUMN - 15 * MINUTE);
	assert_int_equal(range.until, AUTUMN + 2 * MINUTE);
	assert_ok(time_range_parse("01:59..03:00", AUTUMN + 2 * HOUR, &range));
	assert_int_equal(range.until - range.since, 121 * MINUTE);
}

TEST(an_hour_that_is_skipped_is_refused)
{
	struct moment time;

	assert_fails(moment_parse("2023-03-26 02:30", NOON, 0, &time), "skipped it");
	assert_fails(moment_parse("02:30", SPRING + HOUR, 0, &time), "skipped it");
	assert_ok(moment_parse("02:30", SPRING - HOUR, 0, &time));
	assert_int_equal(time.wall, SPRING + 30 * MINUTE - 24 * HOUR);
	assert_ok(moment_parse("today", SPRING + HOUR, 0, &time));
	assert_int_equal(time.wall, SPRING - 2 * HOUR);
}

TEST(bare_seconds_are_a_records_own_time)
{
	struct time_range range;

	assert_ok(time_range_parse("4478.5..", NOON, &range));
	assert_int_equal(range.first, 4478500 * NS_PER_MS);
	assert_int_equal(range.last, 0);
	assert_false(time_range_needs_wall_clock(&range));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_time_can_count_back_from_now),
		cmocka_unit_test(a_time_of_day_is_the_latest_one_that_has_passed),
		cmocka_unit_test(a_date_is_local_unless_it_says_otherwise),
		cmocka_unit_test(what_is_no_time_is_refused),
		cmocka_unit_test(a_range_ends_after_it_starts),
		cmocka_unit_test(an_hour_that_comes_twice_is_read_only_where_it_can_mean_one_thing),
		cmocka_unit_test(an_hour_that_is_skipped_is_refused),
		cmocka_unit_test(bare_seconds_are_a_records_own_time),
	};

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
