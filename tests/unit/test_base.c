#include "common/base/flat_map.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "tests/support/check.h"

TEST(sizes_take_any_spelling_of_a_unit)
{
	const char *spellings[] = {"1536K", "1.5M", "1.5 MiB", "1536kb", "1572864", "1572864B"};
	uint64_t size;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_ok(size_parse(spellings[i], &size));
		assert_int_equal(size, 1572864);
	}
	assert_string_equal(size_format(size).text, "1.5M");
	assert_fails(size_parse("-1", &size), "'-1' is not a size");
	assert_fails(size_parse("1,5M", &size), "not a size");
	assert_fails(size_parse("99999999999999999999G", &size), "not a size");
}

TEST(durations_add_up_their_parts)
{
	uint64_t ns;

	assert_ok(duration_parse("1h30min", &ns));
	assert_int_equal(ns, 5400000000000);
	assert_ok(duration_parse("0.25", &ns));
	assert_string_equal(duration_format(ns).text, "250ms");
	/* As 'systemd-analyze timespan' gives them. */
	assert_ok(duration_parse("1month", &ns));
	assert_int_equal(ns, 2629800 * NS_PER_S);
	assert_ok(duration_parse("2 weeks 1 day", &ns));
	assert_int_equal(ns, 1296000 * NS_PER_S);
	assert_string_equal(duration_format(ns).text, "15d");
	assert_fails(duration_warning("1h 30 M"), "M means minutes");
	assert_ok(duration_warning("1Month 5Min 3MS 2m"));
	assert_fails(duration_parse("1h30", &ns), "not a duration");
	assert_fails(duration_parse("", &ns), "not a duration");
}

TEST(times_are_read_with_any_offset_and_written_in_utc)
{
	uint64_t ns;

	assert_ok(time_parse("2001-09-09T03:46:40.5+02:00", &ns));
	assert_int_equal(ns, 1000000000500000000);
	assert_string_equal(time_format(ns).text, "2001-09-09T01:46:40.500000000Z");
	assert_fails(time_parse("2026-02-30T00:00:00Z", &ns), "not a time");
}

TEST(escape_codes_and_invalid_utf8_become_plain_text)
{
	AUTO_FREE char *shown = text_printable("a\033[2J\n\xff\xc2\x9b\xc3\xa9");
	AUTO_FREE char *valid = text_valid_utf8("a\n\xed\xa0\x80");

	assert_string_equal(shown, "a\\x1b[2J\\x0a\\xff\\xc2\\x9b\xc3\xa9");
	assert_string_equal(valid, "a\n\\xed\\xa0\\x80");
}

TEST(only_a_close_word_is_suggested)
{
	const char *words[] = {"frequency", "period"};

	assert_string_equal(text_nearest("Frequncy", words, 2), "frequency");
	assert_int_equal(text_distance("stauts", "status"), 1);
	assert_null(text_nearest("colour", words, 2));
	assert_null(text_nearest("serial", words, 2));
	assert_null(text_nearest("peril", words, 2));
}

TEST(a_flat_map_agrees_with_an_array)
{
	AUTO_CLEAR(flat_map_clear) struct flat_map map = {0};
	uint64_t expected[200] = {0}, seed = 1;

	for (uint64_t step = 1; step < 20000; step++) {
		uint64_t key = seeded_random(&seed) % ARRAY_SIZE(expected);

		assert_int_equal(flat_map_get(&map, key), expected[key]);
		expected[key] = seeded_random(&seed) % 2 ? step : 0;
		if (expected[key])
			flat_map_put(&map, key, step);
		else
			flat_map_remove(&map, key);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_take_any_spelling_of_a_unit),
		cmocka_unit_test(durations_add_up_their_parts),
		cmocka_unit_test(times_are_read_with_any_offset_and_written_in_utc),
		cmocka_unit_test(escape_codes_and_invalid_utf8_become_plain_text),
		cmocka_unit_test(only_a_close_word_is_suggested),
		cmocka_unit_test(a_flat_map_agrees_with_an_array),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
