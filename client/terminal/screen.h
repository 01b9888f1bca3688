/*
 * The whole terminal, for a view that redraws itself and takes keys. However the program ends, even
 * by SIGKILL, the terminal is left as it was found. There is one screen at a time.
 */
#pragma once

#include "client/terminal/terminal.h"

/* A key is a character, or one of these. */
enum {
	PRESSED_NOTHING = -1,
	PRESSED_ESCAPE = 27,
	PRESSED_UP = 0x110000, /* the first number that is no character */
	PRESSED_DOWN,
	PRESSED_LEFT,
	PRESSED_RIGHT,
	PRESSED_PAGE_UP,
	PRESSED_PAGE_DOWN,
	PRESSED_HOME,
	PRESSED_END,
	PRESSED_ENTER,
	PRESSED_BACKSPACE,
	PRESSED_OTHER, /* or the size has changed, so it is time to draw again */
	PRESSED_HANGUP,
};

struct screen;

/* Whether stdin and stdout are a terminal that can be drawn on. */
bool screen_is_available(void);
/* Messages to stderr are kept until it is closed. */
struct error *screen_open(struct screen **ret) MUST_USE;
void screen_close(struct screen *screen);
DEFINE_CLEANUP(struct screen, screen_close)

int screen_read_key(struct screen *screen, uint64_t timeout);

/* A frame is begun, written line by line, and shown. What does not fit is cut off. */
void screen_begin(struct screen *screen);
int screen_height(const struct screen *screen);
int screen_width(const struct screen *screen);
/* A selected line is in reverse video from edge to edge. */
void screen_move(struct screen *screen, int line, bool selected);
/* Any text will do: it is made printable here. */
void screen_print(struct screen *screen, enum colour colour, const char *format, ...)
	PRINTF_LIKE(3);
/* The same, cut or padded to so many columns. */
void screen_print_cell(struct screen *screen, enum colour colour, int width, const char *text);
void screen_show(struct screen *screen);
