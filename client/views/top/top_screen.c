#include "client/views/top/top_screen.h"

#include "client/views/overview.h"
#include "common/base/text.h"

#include <ctype.h>

enum { LINE_TITLE, LINE_TOTALS, LINE_NARROWING, LINE_WARNING, LINE_HEADING, LINE_FIRST_ROW };

#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5
#define MODULE_WIDTH 22
/* Below this, the name needs the module's room. */
#define WIDE_SCREEN 80

static const char *const sections[] = {"", "called by", "calls"};

static const char *const help[][2] = {
	{"Up, Down", "Choose a row; also j, k, Page Up, Page Down, Home and End"},
	{"Enter", "Open a function's callers and callees, or a group's functions"},
	{"Esc", "Clear the filter, or go back"},
	{"g, G", "Group by the next key, or the one before: symbol, module, comm, unit..."},
	{"m", "Weigh by the next measure"},
	{"s", "Sort by self or by total"},
	{"/", "Filter the rows by some text, or the samples by KEY=GLOB"},
	{"Space", "Pause, or go on. The other keys work while it is paused"},
	{"q", "Quit"},
};

size_t top_screen_page(const struct screen *screen)
{
	return (size_t)MAX(screen_height(screen) - LINE_FIRST_ROW - 1, 1);
}

static void draw_summary(struct screen *screen, const struct top_frame *frame)
{
	const struct top_level *level = frame->level;

	screen_print(screen, COLOUR_BOLD, "%s", frame->title);
	screen_print(screen, COLOUR_NONE, ": %s", frame->state);
	screen_move(screen, LINE_NARROWING, false);
	if (level->function.name)
		screen_print(screen, COLOUR_CYAN, "callers of %s", level->function.name);
	else
		screen_print(screen, COLOUR_CYAN, "by %s", level->grouping);
	VECTOR_EACH(condition, &level->where)
		screen_print(screen, COLOUR_CYAN, ", where %s", *condition);
	if (level->filter)
		screen_print(screen, COLOUR_CYAN, ", rows with '%s'", level->filter);
	if (!frame->profile)
		return;

	const struct strings *warnings = &frame->profile->summary.warnings;
	AUTO_FREE char *totals = overview_line(frame->profile);

	screen_move(screen, LINE_TOTALS, false);
	screen_print(screen, COLOUR_NONE, "%s", totals);
	screen_move(screen, LINE_WARNING, false);
	VECTOR_EACH(warning, warnings)
		screen_print(screen, COLOUR_YELLOW, "%s ", *warning);
}

static bool shows_modules(const struct screen *screen, const struct top_frame *frame)
{
	return frame->table->has_totals && frame->table->tree->rows.key != BY_MODULE &&
	       screen_width(screen) >= WIDE_SCREEN;
}

static void draw_heading(struct screen *screen, const struct top_frame *frame)
{
	const struct measure *measure = frame->profile->measure;
	bool callers = frame->level->function.name, totals = frame->table->has_totals;
	AUTO_FREE char *key = xstrdup(frame->level->grouping);
	AUTO_FREE char *rate = xstrdup(measure->per_second ?: "rate");

	for (char *at = key; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	for (char *at = rate; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	screen_move(screen, LINE_HEADING, false);
	if (callers)
		screen_print(screen, COLOUR_BOLD, "%9s %8s %8s  ", "", "SHARE", rate);
	else if (!totals)
		screen_print(screen, COLOUR_BOLD, "%8s %8s  ", "SHARE", rate);
	else
		screen_print(screen, COLOUR_BOLD, "%8s %8s %8s %8s  ",
			     frame->by_total ? "SELF%" : "*SELF%", rate,
			     frame->by_total ? "*TOTAL%" : "TOTAL%", rate);
	if (shows_modules(screen, frame))
		screen_print_cell(screen, COLOUR_BOLD, MODULE_WIDTH + 1, "MODULE");
	screen_print(screen, COLOUR_BOLD, "%s", key);
}

static void draw_weight(struct screen *screen, const struct profile *profile,
			const struct weight *weight, amount_t whole)
{
	double percent = amount_percent(weight->value, whole);
	double seconds = (double)profile->summary.recorded_ns / NS_PER_S;
	enum colour colour = percent >= WARM_PERCENT ? COLOUR_GREEN : COLOUR_NONE;

	screen_print(screen, percent >= HOT_PERCENT ? COLOUR_RED : colour, "%7.2f%% ", percent);
	screen_print(
		screen, COLOUR_NONE, "%8s ",
		seconds > 0 ? measure_format_rate(profile->measure, (double)weight->value / seconds)
				      .text
			    : "-");
}

static void draw_row(struct screen *screen, const struct top_frame *frame,
		     const struct top_row *shown)
{
	const struct row *row = shown->row;

	if (frame->level->function.name)
		screen_print(screen, COLOUR_DIM, "%9s ", sections[shown->section]);
	else if (frame->table->has_totals)
		draw_weight(screen, frame->profile, &shown->weight.self, shown->whole);
	draw_weight(screen, frame->profile, &shown->weight.total, shown->whole);
	screen_print(screen, COLOUR_NONE, " ");
	if (shows_modules(screen, frame)) {
		screen_print_cell(screen, COLOUR_DIM, MODULE_WIDTH, row->module ?: "-");
		screen_print(screen, COLOUR_NONE, " ");
	}
	screen_print(screen, COLOUR_NONE, "%s", row->shown);
	if (row->detail)
		screen_print(screen, COLOUR_DIM, "  %s", row->detail);
}

static void draw_table(struct screen *screen, const struct top_frame *frame)
{
	const struct top_table *table = frame->table;
	size_t page = top_screen_page(screen), *scroll = &frame->level->scroll;

	*scroll =
		MIN(*scroll, MIN(table->cursor, table->rows.count - MIN(page, table->rows.count)));
	if (table->cursor >= *scroll + page)
		*scroll = table->cursor - page + 1;
	draw_heading(screen, frame);
	for (size_t i = *scroll; i < MIN(table->rows.count, *scroll + page); i++) {
		screen_move(screen, LINE_FIRST_ROW + (int)(i - *scroll), i == table->cursor);
		draw_row(screen, frame, &table->rows.items[i]);
	}
	if (table->rows.count)
		return;
	screen_move(screen, LINE_FIRST_ROW, false);
	screen_print(screen, COLOUR_DIM,
		     frame->profile->measure->value ? "Nothing matches." : "Nothing was sampled.");
}

void top_screen_draw(struct screen *screen, const struct top_frame *frame)
{
	screen_begin(screen);
	draw_summary(screen, frame);
	if (frame->profile)
		draw_table(screen, frame);
	screen_move(screen, MAX(screen_height(screen) - 1, LINE_FIRST_ROW + 1), false);
	if (frame->typed)
		screen_print(screen, COLOUR_BOLD, "Filter (text, or KEY=GLOB): %s_", frame->typed);
	else if (frame->message)
		screen_print(screen, COLOUR_RED, "%s", frame->message);
	else
		screen_print(
			screen, COLOUR_DIM,
			"? help  q quit  Enter open  %sg group  m measure  / filter  Space pause",
			frame->is_inside ? "Esc back  " : "");
	screen_show(screen);
}

void top_screen_draw_help(struct screen *screen)
{
	screen_begin(screen);
	screen_print(screen, COLOUR_BOLD, "Keys (any key goes back)");
	for (size_t i = 0; i < ARRAY_SIZE(help); i++) {
		screen_move(screen, (int)i + 2, false);
		screen_print(screen, COLOUR_CYAN, "%8s  ", help[i][0]);
		screen_print(screen, COLOUR_NONE, "%s", help[i][1]);
	}
	screen_show(screen);
}
