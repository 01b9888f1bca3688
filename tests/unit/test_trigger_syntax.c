#include "common/protocol/trigger.h"
#include "tests/support/check.h"

TEST(a_cpp_name_keeps_its_colons_and_angle_brackets)
{
	AUTO_CLEAR(trigger_spec_clear) struct trigger_spec spec;

	assert_ok(trigger_parse("slow:/opt/a:b/app:shop::price<long>>1.5ms", &spec));
	assert_int_equal(spec.kind, TRIGGER_SLOW);
	assert_string_equal(spec.path, "/opt/a:b/app");
	assert_string_equal(spec.symbol, "shop::price<long>");
	assert_int_equal(spec.threshold, 1500000);
}

TEST(an_abi_tag_does_not_end_the_path)
{
	AUTO_CLEAR(trigger_spec_clear) struct trigger_spec spec;

	assert_ok(trigger_parse("function:/bin/app:shop::name[abi:cxx11]", &spec));
	assert_string_equal(spec.path, "/bin/app");
	assert_string_equal(spec.symbol, "shop::name[abi:cxx11]");
}

TEST(pressure_is_stall_time_in_a_second)
{
	AUTO_CLEAR(trigger_spec_clear) struct trigger_spec spec;

	assert_ok(trigger_parse("pressure:io > 12.5%", &spec));
	assert_string_equal(spec.resource, "io");
	assert_int_equal(spec.threshold, 125000000);
}

TEST(each_mistake_is_named)
{
	const char *const cases[][2] = {
		{"function:", "lacks a symbol"},
		{"function:/bin/app", "a symbol after the path"},
		{"function:./app:main", "does not start with '/'"},
		{"exit:0", "takes no argument"},
		{"pressure:cpu>100%", "below 100"},
		{"pressure:cpu>5", "with its sign"},
		{"slwo:f>1s", "Did you mean 'slow'?"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_CLEAR(trigger_spec_clear) struct trigger_spec spec;

		assert_fails(trigger_parse(cases[i][0], &spec), cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cpp_name_keeps_its_colons_and_angle_brackets),
		cmocka_unit_test(an_abi_tag_does_not_end_the_path),
		cmocka_unit_test(pressure_is_stall_time_in_a_second),
		cmocka_unit_test(each_mistake_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
