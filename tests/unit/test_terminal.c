#include "client/terminal/progress.h"
#include "client/terminal/table.h"
#include "common/base/file.h"
#include "tests/support/check.h"

#include <unistd.h>

TEST(columns_line_up_whatever_the_cells_hold)
{
	static const struct table_column columns[] = {
		{"NAME", false}, {"N", true}, {"NOTE", false}};
	static const char *const cells[] = {"日本語", "1", "", "e\xcc\x81", "200", "a\nb"};
	AUTO(table_destroy) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
		table_add(table, "%s", cells[i]);
	table_print(table, out);
	fclose(out);
	assert_string_equal(text, "NAME      N  NOTE\n"
				  "日本語    1\n"
				  "e\xcc\x81       200  a\\x0ab\n");
}

/* What a bar writes to `stream` over work that is slow, as far as `from` gives it. */
static void show_progress(int stream, int from, char *text, size_t size)
{
	AUTO_CLOSE int saved = dup(STDERR_FILENO);
	size_t length = 0;

	dup2(stream, STDERR_FILENO);

	struct progress *progress = progress_begin("Reading", 10);

	usleep(550000);
	progress_advance(progress, 5);
	progress_end(progress);
	fputs("end", stderr);
	dup2(saved, STDERR_FILENO);
	while (!strstr(text, "end")) {
		ssize_t got = read(from, text + length, size - 1 - length);

		assert_true(got > 0);
		length += (size_t)got;
	}
}

TEST(a_progress_bar_shows_on_a_terminal_only_and_erases_itself)
{
	AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY);
	char on_terminal[256] = "", in_pipe[256] = "";
	int ends[2];

	assert_int_equal(unlockpt(master), 0);
	assert_int_equal(pipe(ends), 0);

	AUTO_CLOSE int terminal = open(ptsname(master) ?: "", O_RDWR | O_NOCTTY);
	AUTO_CLOSE int reading = ends[0], writing = ends[1];

	setenv("TERM", "xterm", true);
	show_progress(terminal, master, on_terminal, sizeof(on_terminal));
	show_progress(writing, reading, in_pipe, sizeof(in_pipe));
	assert_string_equal(on_terminal,
			    "\r\033[KReading [###############               ]  50%\r\r\033[Kend");
	assert_string_equal(in_pipe, "end");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(columns_line_up_whatever_the_cells_hold),
		cmocka_unit_test(a_progress_bar_shows_on_a_terminal_only_and_erases_itself),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
