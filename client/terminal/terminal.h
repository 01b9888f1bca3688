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
/* Columns; 0 when stdout is not interactive. */
size_t terminal_width(void);
/* The escape sequence that selects it, or "" in a pipe and under NO_COLOR. COLOUR_NONE resets. */
const char *terminal_colour(enum colour colour);

/* On a terminal, sends the rest of stdout through the pager. Call it once progress has ended. */
void terminal_page(void);
/* Flushes stdout and waits for the pager. main calls it. */
struct error *terminal_finish(void) MUST_USE;

/* Prints the value as one line. */
void terminal_print_json(struct json_object *value);
