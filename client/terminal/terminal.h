/*
 * Standard output, for people and for pipes. Verbs print to stdout as usual. When its reader goes
 * away, SIGPIPE ends the program without a word; main reports any other write error.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

enum colour {
	COLOUR_NONE,
	COLOUR_BOLD,
	COLOUR_DIM,
	COLOUR_RED,
	COLOUR_GREEN,
	COLOUR_YELLOW,
	COLOUR_BLUE,
	COLOUR_CYAN
};

/* Whether stdout is a terminal, or a pager on one. */
bool terminal_is_interactive(void);
/* Whether someone may be watching it as it comes, also through a pipe. A bar would garble it. */
bool terminal_may_show_output(void);
/* Columns; 0 when stdout is not interactive. */
size_t terminal_width(void);
/* The escape sequence that selects it, or "" in a pipe and under NO_COLOR. COLOUR_NONE resets. */
const char *terminal_colour(enum colour colour);

/* On a terminal, sends the rest of stdout through the pager. Call it once progress has ended. */
void terminal_page(void);
/* The same for what is already worked out: the program goes on if the pager quits early. */
void terminal_page_result(void);
/* Flushes stdout and waits for the pager, so that the messages that follow are seen. */
void terminal_end_output(void);
/* The same, with any write error. main calls it. */
struct error *terminal_finish(void) MUST_USE;

/*
 * For a verb that blocks SIGPIPE: true as after `| head`. What is still buffered then goes nowhere,
 * which is no error.
 */
bool terminal_reader_has_gone(void);

/* Prints the value as one line. */
void terminal_print_json(struct json_object *value);
