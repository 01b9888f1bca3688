/* How top looks: a heading, the table, and a last line for keys, typing or a message. */
#pragma once

#include "client/terminal/screen.h"
#include "client/views/top/top_table.h"

struct top_frame {
	const char *title;
	const char *state;	       /* such as "paused" */
	const struct profile *profile; /* NULL when there is none yet */
	struct top_level *level;       /* its `scroll` is moved to keep the cursor in sight */
	const struct top_table *table;
	bool by_total, is_inside;
	const char *typed;   /* the filter that is being typed, or NULL */
	const char *message; /* or NULL */
};

void top_screen_draw(struct screen *screen, const struct top_frame *frame);
void top_screen_draw_help(struct screen *screen);
/* How many rows there is room for. */
size_t top_screen_page(const struct screen *screen);
