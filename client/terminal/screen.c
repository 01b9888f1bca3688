#include "client/terminal/screen.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#define NCURSES_WIDECHAR 1
#define NCURSES_NOMACROS
#include <curses.h>

#define ESCAPE_DELAY_MS 50
#define CONTROL_L 12
#define DELETE 127

struct screen {
	SCREEN *curses;
	pid_t guard;  /* 0 without one */
	int lifeline; /* the guard acts when this closes */
	int messages, own_stderr;
	int line, column;
	bool selected, coloured;
};

static const int keys[][2] = {
	{KEY_UP, PRESSED_UP},	      {KEY_DOWN, PRESSED_DOWN},
	{KEY_LEFT, PRESSED_LEFT},     {KEY_RIGHT, PRESSED_RIGHT},
	{KEY_PPAGE, PRESSED_PAGE_UP}, {KEY_NPAGE, PRESSED_PAGE_DOWN},
	{KEY_HOME, PRESSED_HOME},     {KEY_END, PRESSED_END},
	{KEY_ENTER, PRESSED_ENTER},   {KEY_BACKSPACE, PRESSED_BACKSPACE},
};

static const short inks[] = {[COLOUR_RED] = COLOR_RED,
			     [COLOUR_GREEN] = COLOR_GREEN,
			     [COLOUR_YELLOW] = COLOR_YELLOW,
			     [COLOUR_BLUE] = COLOR_BLUE,
			     [COLOUR_CYAN] = COLOR_CYAN};

bool screen_is_available(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       !text_equal(getenv("TERM") ?: "dumb", "dumb");
}

/* Its own session keeps it from the signals that end the program, and from job control. */
static _Noreturn void guard(int lifeline, const struct termios *found, const struct termios *ours,
			    const struct buffer *undo)
{
	struct termios now;
	char byte;

	setsid();
	dup2(lifeline, STDERR_FILENO);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	(void)!TEMP_FAILURE_RETRY(read(STDERR_FILENO, &byte, 1));
	/* The shell may have been quicker, and have modes of its own by now. */
	if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == ours->c_lflag &&
	    now.c_iflag == ours->c_iflag && now.c_oflag == ours->c_oflag)
		tcsetattr(STDIN_FILENO, TCSANOW, found);
	_exit(write(STDOUT_FILENO, undo->data, undo->size) < 0);
}

/* A program that is killed or crashes can't tidy up, so a child waits to do it. */
static struct error *start_guard(struct screen *screen, const struct termios *found)
{
	static const char *const undoing[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
	AUTO_CLEAR(buffer_clear) struct buffer undo = {0};
	struct termios ours;
	int ends[2];

	for (size_t i = 0; i < ARRAY_SIZE(undoing); i++)
		buffer_add_text(&undo, tigetstr(undoing[i]) ?: "");
	if (tcgetattr(STDIN_FILENO, &ours) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_errno("Can't take over the terminal");

	AUTO_CLOSE int watched = ends[0];
	pid_t pid = fork();

	if (pid == 0)
		guard(watched, found, &ours, &undo);
	screen->lifeline = ends[1];
	screen->guard = MAX(pid, 0);
	return pid < 0 ? error_errno("Can't take over the terminal") : NULL;
}

static void keep_messages(struct screen *screen)
{
	if (!isatty(STDERR_FILENO))
		return;
	screen->messages = memfd_create("messages", MFD_CLOEXEC);
	screen->own_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (screen->messages >= 0 && screen->own_stderr >= 0)
		dup2(screen->messages, STDERR_FILENO);
}

static void show_messages(struct screen *screen)
{
	char text[BUFSIZ];
	ssize_t size;

	if (screen->own_stderr >= 0)
		dup2(screen->own_stderr, STDERR_FILENO);
	for (off_t at = 0; (size = pread(screen->messages, text, sizeof(text), at)) > 0; at += size)
		(void)fwrite(text, 1, (size_t)size, stderr);
	fd_close(&screen->messages);
	fd_close(&screen->own_stderr);
}

struct error *screen_open(struct screen **ret)
{
	AUTO(screen_close) struct screen *screen = NEW(struct screen);
	struct termios found;

	screen->lifeline = screen->messages = screen->own_stderr = -1;
	if (tcgetattr(STDIN_FILENO, &found) < 0)
		return error_errno("Can't take over the terminal");
	/* All output of the program is UTF-8. */
	(void)setlocale(LC_CTYPE, "C.UTF-8");
	screen->curses = newterm(NULL, stdout, stdin);
	if (!screen->curses)
		return error_hint(error_new(ERROR_FAILED, "The terminal type '%s' is unknown.",
					    getenv("TERM")),
				  "Set TERM to another, or add '| cat' for plain frames.");
	cbreak();
	noecho();
	TRY(start_guard(screen, &found));
	keypad(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	screen->coloured = *terminal_colour(COLOUR_RED) && has_colors() && start_color() == OK &&
			   use_default_colors() == OK;
	for (short colour = COLOUR_RED; screen->coloured && colour <= COLOUR_CYAN; colour++)
		init_pair(colour, inks[colour], -1);
	keep_messages(screen);
	*ret = MOVE(screen);
	return NULL;
}

void screen_close(struct screen *screen)
{
	if (screen->curses) {
		endwin();
		delscreen(screen->curses);
	}
	if (screen->guard) {
		kill(screen->guard, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(screen->guard, NULL, 0));
	}
	fd_close(&screen->lifeline);
	show_messages(screen);
	free(screen);
}

int screen_read_key(struct screen *screen, uint64_t timeout)
{
	struct pollfd input = {.fd = STDIN_FILENO};
	wint_t key;

	(void)screen;
	wtimeout(stdscr, (int)((timeout + NS_PER_MS - 1) / NS_PER_MS));

	int kind = wget_wch(stdscr, &key);

	if (kind == ERR)
		return poll(&input, 1, 0) > 0 ? PRESSED_HANGUP : PRESSED_NOTHING;
	for (size_t i = 0; kind == KEY_CODE_YES && i < ARRAY_SIZE(keys); i++)
		if ((int)key == keys[i][0])
			return keys[i][1];
	if (kind == KEY_CODE_YES)
		return PRESSED_OTHER;
	if (key == CONTROL_L)
		clearok(curscr, true);
	if (key == '\n' || key == '\r')
		return PRESSED_ENTER;
	return key == DELETE || key == '\b' ? PRESSED_BACKSPACE : (int)key;
}

void screen_begin(struct screen *screen)
{
	werase(stdscr);
	screen_move(screen, 0, false);
}

int screen_height(const struct screen *screen)
{
	(void)screen;
	return LINES;
}

int screen_width(const struct screen *screen)
{
	(void)screen;
	return COLS;
}

void screen_move(struct screen *screen, int line, bool selected)
{
	screen->line = line;
	screen->column = 0;
	screen->selected = selected;
	if (selected)
		mvwhline(stdscr, line, 0, ' ' | A_REVERSE, COLS);
}

static void choose_colour(const struct screen *screen, enum colour colour)
{
	if (screen->selected)
		wattr_set(stdscr, A_REVERSE, 0, NULL);
	else if (colour == COLOUR_BOLD || colour == COLOUR_DIM)
		wattr_set(stdscr, colour == COLOUR_BOLD ? A_BOLD : A_DIM, 0, NULL);
	else
		wattr_set(stdscr, A_NORMAL, (short)(screen->coloured ? colour : 0), NULL);
}

static void put_text(struct screen *screen, enum colour colour, int limit, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	AUTO_FREE wchar_t *wide = xcalloc(strlen(printable) + 1, sizeof(*wide));
	int count = 0, start = screen->column;

	(void)mbstowcs(wide, printable, strlen(printable));
	for (; wide[count] && screen->column + abs(wcwidth(wide[count])) <= MIN(limit, COLS);
	     count++)
		screen->column += abs(wcwidth(wide[count]));
	choose_colour(screen, colour);
	if (count)
		mvwaddnwstr(stdscr, screen->line, start, wide, count);
}

void screen_print(struct screen *screen, enum colour colour, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);

	put_text(screen, colour, COLS, text);
}

void screen_print_cell(struct screen *screen, enum colour colour, int width, const char *text)
{
	int end = screen->column + width;

	put_text(screen, colour, end, text);
	screen->column = end;
}

void screen_show(struct screen *screen)
{
	(void)screen;
	wrefresh(stdscr);
}
