#include "client/terminal/terminal.h"

#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The process has one stdout, and so at most one pager. Only the main thread changes this. */
static struct {
	pid_t pid;
	size_t width;
} pager;

bool terminal_is_interactive(void)
{
	return pager.pid || isatty(STDOUT_FILENO);
}

bool terminal_may_show_output(void)
{
	struct stat status;

	return terminal_is_interactive() ||
	       (fstat(STDOUT_FILENO, &status) == 0 &&
		(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)));
}

size_t terminal_width(void)
{
	struct winsize size;

	if (pager.pid)
		return pager.width;
	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
		return 0;
	return size.ws_col ?: 80;
}

static bool is_dumb(void)
{
	return text_equal(getenv("TERM"), "dumb");
}

const char *terminal_colour(enum colour colour)
{
	static const char *const sequences[] = {
		[COLOUR_NONE] = "\033[0m",   [COLOUR_BOLD] = "\033[1m",
		[COLOUR_DIM] = "\033[2m",    [COLOUR_RED] = "\033[31m",
		[COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
		[COLOUR_BLUE] = "\033[34m",  [COLOUR_CYAN] = "\033[36m",
	};
	const char *refusal = getenv("NO_COLOR");

	return (refusal && *refusal) || is_dumb() || !terminal_is_interactive() ? ""
										: sequences[colour];
}

/* Where the pager is not installed, the output must still arrive. */
static _Noreturn void become_pager(const char *command, int input)
{
	char *script = xasprintf("%s\n[ $? != 127 ] || exec cat", command ?: "less -R 2>/dev/null");

	/* Quit if it fits, keep colours, cut long lines, leave the screen, and quit on Ctrl-C. */
	setenv("LESS", "FRSXK", false);
	if (dup2(input, STDIN_FILENO) >= 0)
		execl("/bin/sh", "sh", "-c", script, NULL);
	_exit(127);
}

void terminal_page(void)
{
	const char *command = getenv("PAGER");
	size_t width = terminal_width();
	int ends[2];

	if (pager.pid || !width || is_dumb() || text_equal(command, "") ||
	    text_equal(command, "cat") || fflush(stdout) != 0 || pipe2(ends, O_CLOEXEC) < 0)
		return;

	pid_t pid = fork();

	if (pid == 0)
		become_pager(command, ends[0]);
	if (pid > 0) {
		dup2(ends[1], STDOUT_FILENO);
		pager.pid = pid;
		pager.width = width;
	}
	close(ends[0]);
	close(ends[1]);
}

void terminal_page_result(void)
{
	terminal_page();
	if (pager.pid)
		signal(SIGPIPE, SIG_IGN);
}

void terminal_end_output(void)
{
	(void)fflush(stdout); /* terminal_finish finds a failure in the stream's state */
	if (!pager.pid)
		return;
	clearerr(stdout); /* the user may have quit before the end */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	TEMP_FAILURE_RETRY(waitpid(pager.pid, NULL, 0));
	pager.pid = 0;
}

bool terminal_reader_has_gone(void)
{
	struct pollfd output = {.fd = STDOUT_FILENO};

	if (poll(&output, 1, 0) != 1)
		return false;
	__fpurge(stdout);
	clearerr(stdout);
	return true;
}

struct error *terminal_finish(void)
{
	if (pager.pid)
		terminal_end_output();
	if (fflush(stdout) != 0)
		return errno == EPIPE ? NULL : error_errno("Can't write the output");
	if (ferror(stdout))
		return error_new(ERROR_FAILED, "Can't write the output. Is the disk full?");
	return NULL;
}

void terminal_print_json(struct json_object *value)
{
	puts(json_line(value));
}
