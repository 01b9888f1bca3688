#include "common/base/file.h"
#include "common/base/units.h"
#include "daemon/config/config.h"
#include "tests/support/check.h"

#include <unistd.h>

static struct error *parse_into(struct config *config, const char *text)
{
	TRY(config_parse(config, "t.conf", text, strlen(text)));
	return config_check(config);
}

static struct error *parse(const char *text)
{
	AUTO(config_destroy) struct config *config = config_new();

	return parse_into(config, text);
}

TEST(an_empty_file_gives_the_defaults)
{
	AUTO(config_destroy) struct config *config = config_new();

	assert_ok(parse_into(config, ""));
	assert_null(config->daemon.socket);
	assert_string_equal(config->daemon.group, "tracer");
	assert_int_equal(config->daemon.min_free, 268435456);
	assert_int_equal(config->daemon.max_size, 0);
	assert_int_equal(config->daemon.max_sessions, 256);
	assert_int_equal(config->daemon.on_file_timeout, 300 * NS_PER_S);
	assert_int_equal(config->sessions.count, 0);
}

TEST(every_way_to_save_a_file_means_the_same)
{
	static const char *const files[] = {
		"[daemon]\nmax-size = 2G\n[session web]\npid = 7\nkeep-for = 1h\n",
		"[daemon]\r\nmax-size = 2G\r\n\r\n[session web]\r\npid = 7\r\nkeep-for = 1h\r\n",
		"[daemon]\rmax-size = 2G\r[session web]\rpid = 7\rkeep-for = 1h\r",
		"\xef\xbb\xbf[daemon]\nmax-size=2G\n\xef\xbb\xbf[session web]\npid=7\nkeep-for=1h",
		" [ daemon ]\n\tmax-size\t=\t2G\t\n\t[session\tweb]\n\tpid = 7\n\t\tkeep-for: 1h\n",
		"[daemon]\nmax-size=\"2G\"\n[session \"web\"]\npid = '7'\nkeep-for=\"1h\" # \"x\"",
		";a\n[daemon] # b\nmax-size=2G # c\n[session web];d\npid=7\t;e\n #f\nkeep-for=1h",
		"[daemon]\nmax-size\u00a0=\u00a02G\n[session\u00a0web]\n\u00a0pid=7\nkeep-for=1h",
		"[DAEMON]\nMax_Size = 2gib\n[Session web]\nPID = 7\nKEEP_FOR = 1h\n",
		"[session web]\npid = 7\n[daemon]\nmax-size = 2G\n[session web]\nkeep-for = 1h\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		AUTO(config_destroy) struct config *config = config_new();

		assert_ok(parse_into(config, files[i]));
		assert_int_equal(config->daemon.max_size, 2147483648);
		assert_int_equal(config->sessions.count, 1);
		assert_string_equal(config->sessions.items[0].name, "web");
		assert_int_equal(config->sessions.items[0].options.pids.count, 1);
		assert_int_equal(config->sessions.items[0].options.pids.items[0], 7);
		assert_int_equal(config->sessions.items[0].options.keep_for, 3600 * NS_PER_S);
	}
}

TEST(long_lines_and_long_names_are_whole)
{
	AUTO(config_destroy) struct config *config = config_new();
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};
	AUTO_FREE char *name = xasprintf("%064d", 1);

	buffer_printf(&text, "#%05000d\n[session %s]\npid = 1", 0, name);
	for (int pid = 2; pid <= 3000; pid++)
		buffer_printf(&text, ", %d", pid);
	assert_ok(parse_into(config, buffer_text(&text)));
	assert_int_equal(config_find_session(config, name)->options.pids.count, 3000);
}

TEST(quotes_keep_what_looks_like_a_comment)
{
	AUTO(config_destroy) struct config *config = config_new();

	assert_ok(parse_into(config, "[daemon]\n"
				     "on-file = \"/opt/a #1/ship\" ; comment\n"
				     "socket = /run/a#1;2\n"
				     "[session s]\n"
				     "all = yes\n"
				     "event = a:b if comm == \"x ;y\" # comment\n"
				     "event = \"a:b if comm == \"z\"\"\n"));
	assert_string_equal(config->daemon.on_file, "/opt/a #1/ship");
	assert_string_equal(config->daemon.socket, "/run/a#1;2");

	struct strings *events = &config->sessions.items[0].options.events;

	assert_string_equal(events->items[0], "a:b if comm == \"x ;y\"");
	assert_string_equal(events->items[1], "a:b if comm == \"z\"");
}

TEST(a_repeated_key_adds_and_an_empty_value_resets)
{
	AUTO(config_destroy) struct config *config = config_new();

	assert_ok(parse_into(config, "[session s]\npid = 1\npid = # all gone\npid = 2\npid = 3\n"
				     "[daemon]\nmin-free = 1G\nmin-free =\nmax-sessions = none\n"
				     "on-file = /bin/true\non-file = \"\"\n"));
	assert_int_equal(config->sessions.items[0].options.pids.count, 2);
	assert_int_equal(config->sessions.items[0].options.pids.items[0], 2);
	assert_int_equal(config->daemon.min_free, 256 * MIB);
	assert_int_equal(config->daemon.max_sessions, 0);
	assert_null(config->daemon.on_file);
}

TEST(an_error_names_its_line_and_its_cure)
{
	static const char *const cases[][3] = {
		{"[daemon]\n\nmin-fre = 1G", "t.conf:3: 'min-fre'", "'min-free'?"},
		{"[session s]\r\n\r\nfrequncy = 9\r\n", "t.conf:3: 'frequncy'", "'frequency'?"},
		{"[daemon]\r\rcolour = red", "t.conf:3: 'colour'", "socket, data-dir, group"},
		{"[daemon]\nkeep-size = 1G", "t.conf:2:", "[session NAME] section"},
		{"[session s]\nmax-size = 1G", "t.conf:2:", "[daemon] section"},
		{"group = x", "t.conf:1:", "Put [daemon] before it"},
		{"[daemon]\nmax-size = much", "t.conf:2: max-size:", "much"},
		{"[daemon]\nmax-sessions = -1", "t.conf:2: max-sessions:", "whole number"},
		{"[daemon]\ndata-dir = data", "t.conf:2: data-dir:", "absolute path"},
		{"[daemon]\non-file-capabilities = chown kill2",
		 "t.conf:2:", "'kill2' is not a cap"},
		{"[daemon]\ngroup = a, b", "t.conf:2: group:", "one name"},
		{"[daemon]\ngroup = \"a", "t.conf:2:", "quote"},
		{"[daemon]\ngroup = \u201ca\u201d", "t.conf:2:", "curly"},
		{"[session s]\nall\npid = x", "t.conf:2:", "all = yes"},
		{"\n[deamon]", "t.conf:2: [deamon]", "[daemon] and [session NAME]"},
		{"[session s", "t.conf:1:", "']'"},
		{"[session s] all = yes", "t.conf:1:", "Only a comment"},
		{"[session]", "t.conf:1:", "no name"},
		{"[session ../x]", "t.conf:1:", "not a session name"},
		{"\n[session idle]\n[session s]\nall = yes", "t.conf:2: [session idle]", "target"},
		{"[daemon]\nmax-sessions = 1\n[session a]\nall = 1\n[session b]\nall = 1",
		 "t.conf:5: [session b]", "Raise max-sessions"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_fails(parse(cases[i][0]), cases[i][1]);
		assert_fails(parse(cases[i][0]), cases[i][2]);
	}
}

TEST(utf_16_is_named_as_the_cause)
{
	AUTO(config_destroy) struct config *config = config_new();

	assert_fails(config_parse(config, "t.conf", "\xff\xfe[\0d\0", 6), "UTF-16");
}

static void put(int folder, const char *name, const char *text)
{
	assert_ok(file_replace(folder, name, text, strlen(text), 0600));
}

TEST(drop_ins_apply_in_order_of_name)
{
	char place[] = "/tmp/tracerd-config-XXXXXX";
	AUTO_CLOSE int folder = open(mkdtemp(place) ?: "", O_RDONLY | O_DIRECTORY);
	AUTO_FREE char *path = xasprintf("%s/t.conf", place);
	AUTO(config_destroy) struct config *config = NULL;

	assert_fails(config_load(path, true, &config), "t.conf: No such file");
	assert_ok(directory_make(folder, "t.conf.d", 0700));
	put(folder, "t.conf.d/20-late.conf", "[session s]\nfrequency = 20\npid = 2");
	put(folder, "t.conf.d/10-early.conf", "[session s]\nfrequency = 10\npid = 1");
	put(folder, "t.conf.d/30-off.conf.dpkg-old", "nonsense");
	put(folder, "t.conf.d/.#20-late.conf", "nonsense");
	assert_ok(config_load(path, false, &config));
	assert_int_equal(config->sessions.items[0].options.frequency, 20);
	assert_int_equal(config->sessions.items[0].options.pids.count, 2);
	config_destroy(MOVE(config));

	/* A section does not go on into the next file. */
	put(folder, "t.conf", "[session s]\n");
	put(folder, "t.conf.d/05-bare.conf", "\npid = 3");
	assert_fails(config_load(path, true, &config), "t.conf.d/05-bare.conf:2: 'pid' is in no");
	assert_ok(directory_remove(AT_FDCWD, place));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_file_gives_the_defaults),
		cmocka_unit_test(every_way_to_save_a_file_means_the_same),
		cmocka_unit_test(long_lines_and_long_names_are_whole),
		cmocka_unit_test(quotes_keep_what_looks_like_a_comment),
		cmocka_unit_test(a_repeated_key_adds_and_an_empty_value_resets),
		cmocka_unit_test(an_error_names_its_line_and_its_cure),
		cmocka_unit_test(utf_16_is_named_as_the_cause),
		cmocka_unit_test(drop_ins_apply_in_order_of_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
