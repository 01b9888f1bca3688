#include "client/record/defaults.h"
#include "common/protocol/options.h"
#include "tests/support/check.h"

#define OPTIONS(name)                                                                              \
	AUTO_CLEAR(session_options_clear) struct session_options name;                             \
	session_options_init(&(name))

static struct error *from_json(struct session_options *options, const char *text)
{
	AUTO(json_object_put) struct json_object *object = json_tokener_parse(text);

	assert_non_null(object);
	return session_options_from_json(options, object, (const char *const[]){"name", NULL});
}

static struct error *checked(const char *text)
{
	OPTIONS(options);

	TRY(from_json(&options, text));
	return session_options_check(&options);
}

static struct error *typed(const char *key, const char *value)
{
	OPTIONS(options);

	return session_options_set(&options, key, value);
}

TEST(the_defaults_leave_out_what_is_automatic)
{
	OPTIONS(options);
	AUTO(json_object_put) struct json_object *json = session_options_to_json(&options);

	assert_string_equal(
		json_line(json),
		"{\"all\":false,\"children\":false,\"per_thread\":false,\"on_exec\":false,"
		"\"stack_size\":32768,\"branch_any\":false,\"data\":false,\"weight\":false,"
		"\"waits\":false,\"mode\":\"stream\",\"ring_size\":33554432,"
		"\"trigger_delay\":0,\"trigger_gap\":10,\"trigger_count\":0,\"compress\":1,"
		"\"rotate_size\":67108864,\"rotate_every\":300,\"keep_size\":1073741824,"
		"\"keep_for\":0,\"keep_files\":0,\"duration\":0,\"max_samples\":0,"
		"\"event\":[\"cpu-clock\"]}");
}

TEST(a_default_equals_the_same_value_spelled_out)
{
	OPTIONS(plain);
	OPTIONS(spelled);

	assert_ok(session_options_set(&spelled, "event", "cpu-clock"));
	assert_ok(session_options_set(&spelled, "frequency", "99"));
	assert_true(session_options_equal(&plain, &spelled));
	assert_true(session_options_equal(&spelled, &plain));
	assert_ok(session_options_set(&spelled, "event", "page-faults"));
	assert_false(session_options_equal(&plain, &spelled));
	assert_false(session_options_equal(&spelled, &plain));
}

TEST(the_three_spellings_agree)
{
	static const char *const settings[][2] = {
		{"pid", "7, 5 7"},
		{"Rotate_Size", "1.5 MiB"},
		{"rotate-every", "1m500ms"},
		{"keep-size", "none"},
		{"event", "cs"},
		{"event", "a:b if c == 'd'"},
		{"switch-events", "no"},
		{"per-thread", NULL},
		{"stacks", "FP"},
	};
	AUTO_CLEAR(buffer_clear) struct buffer words = {0};
	OPTIONS(text);
	OPTIONS(json);
	OPTIONS(back);

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		assert_ok(session_options_set(&text, settings[i][0], settings[i][1]));
	assert_ok(from_json(&json,
			    "{\"name\":1,\"pid\":[5,7],\"rotate_size\":1572864,\"keep_size\":0,"
			    "\"rotate_every\":60.5,\"event\":[\"cs\",\"a:b if c == 'd'\"],"
			    "\"switch_events\":false,\"children\":false,\"per_thread\":true,"
			    "\"stacks\":\"fp\"}"));
	assert_true(session_options_equal(&text, &json));

	AUTO(json_object_put) struct json_object *whole = session_options_to_json(&text);

	assert_ok(from_json(&back, json_line(whole)));
	assert_true(session_options_equal(&text, &back));
	session_options_add_words(&text, &words);
	assert_string_equal(
		buffer_text(&words),
		"--pid 7 --pid 5 --per-thread --event cs --event 'a:b if c == '\\''d'\\''' "
		"--stacks fp --no-switch-events --rotate-size 1.5M "
		"--rotate-every 60500000000ns --keep-size none");
}

TEST(every_option_counts_in_a_comparison_and_a_copy)
{
	static const char *const values[] = {"none", "yes",  "ring", "raw", "crash",
					     "5",    "5000", "a=b",  "cond"};
	const struct option_description *option;

	for (size_t i = 0; (option = session_option_at(i)); i++) {
		OPTIONS(plain);
		OPTIONS(changed);
		AUTO_CLEAR(session_options_clear) struct session_options copy;

		for (size_t j = 0; j < ARRAY_SIZE(values); j++)
			error_free(session_options_set(&changed, option->name, values[j]));
		session_options_copy(&copy, &changed);
		assert_true(session_options_equal(&copy, &changed));
		assert_ok(session_options_set(&changed, option->name, ""));
		assert_true(session_options_equal(&plain, &changed));
		assert_false(session_options_equal(&plain, &copy));
	}
}

TEST(bad_values_name_the_option_and_the_cause)
{
	assert_fails(typed("rotate-sise", "1M"), "Did you mean 'rotate-size'?");
	assert_fails(typed("rotate-size", "big"), "rotate-size: 'big' is not a size");
	assert_fails(typed("frequency", "0"), "the least is 1");
	assert_fails(typed("frequency", "-5"), "not a whole number");
	assert_fails(typed("compress", "23"), "the most is 22");
	assert_fails(typed("stack-size", "65537"), "65537 is too large: the most is 64K");
	assert_fails(typed("pid", "4294967297"), "too large");
	assert_fails(typed("stacks", "lbr"), "not one of auto, none, fp, dwarf, raw");
	assert_fails(typed("all", "maybe"), "neither yes nor no");
	assert_fails(typed("cgroup", "../x"), "'..'");
	assert_fails(typed("event", "\xff"), "not valid UTF-8");
	assert_fails(checked("{\"rotate-size\":1}"), "Did you mean 'rotate_size'?");
	assert_fails(checked("{\"pid\":5}"), "pid: It must be an array of ids");
	assert_fails(checked("{\"pid\":[null]}"), "array of ids");
	assert_fails(checked("{\"pid\":[0]}"), "too small");
	assert_fails(checked("{\"all\":1}"), "true or false");
	assert_fails(checked("{\"frequency\":99.5}"), "whole number");
	assert_fails(checked("{\"keep_size\":\"1G\"}"), "whole number of bytes");
	assert_fails(checked("{\"duration\":-1}"), "seconds from 0 up");
	assert_fails(checked("{\"duration\":1e300}"), "too large");
	assert_fails(checked("{\"event\":[\"a\\u0000b\"]}"), "array of strings");
}

TEST(targets_are_checked_together)
{
	assert_fails(checked("{\"pid\":[]}"), "A target is required");
	assert_fails(checked("{\"all\":true,\"tid\":[1]}"), "'all' and 'tid' exclude");
	assert_fails(checked("{\"cgroup\":\"a\",\"unit\":\"b\"}"), "'cgroup' and 'unit' exclude");
	assert_fails(checked("{\"cpu\":\"0\",\"per_thread\":true}"), "needs a pid or tid");
	assert_fails(checked("{\"all\":true,\"frequency\":1,\"period\":1}"), "'frequency' and");
	assert_ok(checked("{\"pid\":[1],\"tid\":[2],\"cpu\":\"0\",\"unit\":null}"));
}

TEST(a_session_that_starts_again_keeps_the_limits_it_is_not_given)
{
	OPTIONS(earlier);
	OPTIONS(later);

	assert_ok(from_json(&earlier, "{\"keep_size\":5,\"keep_files\":6,\"duration\":7}"));
	assert_ok(from_json(&later, "{\"keep_files\":0}"));
	session_options_inherit_limits(&later, &earlier);
	assert_int_equal(later.keep_size, 5);
	assert_int_equal(later.keep_files, 0);
	assert_int_equal(later.duration, 0);
}

TEST(a_name_is_safe_as_a_directory)
{
	static const char *const wrong[] = {"", "../x", ".x", "-x", "a/b", "a b", "\xc3\xa9"};
	char name[66] = {0};

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_fails(session_name_check(wrong[i]), "not a session name");
	assert_ok(session_name_check("0web_1.a-b"));
	assert_ok(session_name_check(memset(name, 'a', 64)));
	assert_fails(session_name_check(memset(name, 'a', 65)), "up to 64");
}

TEST(record_names_its_program_where_no_path_is_given)
{
	static const char *const cases[][3] = {
		{"trigger", "function:ns::f", "function:/app:ns::f"},
		{"trigger", "slow:f>5ms", "slow:/app:f>5ms"},
		{"trigger", "slow:/lib:f>5ms", "slow:/lib:f>5ms"},
		{"event", "intel_pt//u if filter f", "intel_pt//u if filter f @ /app"},
		{"event", "intel_pt//u if start f stop 0x10 / 4,filter g @ /lib",
		 "intel_pt//u if start f @ /app stop 0x10 / 4 @ /app,filter g @ /lib"},
		{"event", "intel_pt//k if filter schedule", "intel_pt//k if filter schedule"},
		{"event", "a:b if start == 1", "a:b if start == 1"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		OPTIONS(options);

		assert_ok(session_options_set(&options, cases[i][0], cases[i][1]));
		record_name_program(&options, "/app");
		assert_string_equal(options.events.count ? options.events.items[0]
							 : options.triggers.items[0],
				    cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_defaults_leave_out_what_is_automatic),
		cmocka_unit_test(a_default_equals_the_same_value_spelled_out),
		cmocka_unit_test(the_three_spellings_agree),
		cmocka_unit_test(every_option_counts_in_a_comparison_and_a_copy),
		cmocka_unit_test(bad_values_name_the_option_and_the_cause),
		cmocka_unit_test(targets_are_checked_together),
		cmocka_unit_test(a_session_that_starts_again_keeps_the_limits_it_is_not_given),
		cmocka_unit_test(a_name_is_safe_as_a_directory),
		cmocka_unit_test(record_names_its_program_where_no_path_is_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
