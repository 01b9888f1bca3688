#include "client/commands/help.h"

#include "client/commands/arguments.h"
#include "client/commands/verbs.h"
#include "client/terminal/terminal.h"

#include <stdio.h>

static void print_heading(const char *heading)
{
	printf("\n%s%s:%s\n", terminal_colour(COLOUR_BOLD), heading, terminal_colour(COLOUR_NONE));
}

static void print_options(const struct verb *verb)
{
	static const char *const headings[] = {
		[SCOPE_VERB] = "Options",
		[SCOPE_SESSION] = "Session options",
		[SCOPE_GLOBAL] = "Global options, before or after the verb",
	};
	AUTO_CLEAR(known_options_clear) struct known_options options = {0};

	known_options_load(verb, &options);
	VECTOR_EACH(known, &options) {
		const struct verb_option *option = &known->option;
		AUTO_CLEAR(buffer_clear) struct buffer spelling = {0};

		if (known == options.items || known->scope != known[-1].scope)
			print_heading(headings[known->scope]);
		if (option->letter)
			buffer_printf(&spelling, "-%c%s", option->letter,
				      *option->name ? ", " : "");
		if (*option->name)
			buffer_printf(&spelling, "%s--%s %s", option->letter ? "" : "    ",
				      option->name, option->value ?: "");
		printf("  %-25s %s\n", buffer_text(&spelling), option->help);
	}
}

static void print_verbs(void)
{
	const struct verb_row *row;

	puts("Usage: tracectl [OPTIONS] VERB ...\n\n"
	     "Records programs through tracerd, and reads the recordings.");
	for (size_t i = 0; (row = verb_row_at(i)); i++) {
		if (row->heading)
			print_heading(row->heading);
		printf("  %-10s %s\n", row->verb->name, row->verb->summary);
	}
	print_options(NULL);
	puts("\n'tracectl VERB --help' describes a verb. To begin:\n"
	     "  tracectl record -- COMMAND && tracectl report perf.data");
}

void help_print(const struct verb *verb)
{
	terminal_page();
	if (!verb) {
		print_verbs();
		return;
	}
	printf("Usage: tracectl %s [OPTIONS]%s%s\n\n%s.\n", verb->name, verb->operands ? " " : "",
	       verb->operands ?: "", verb->summary);
	print_options(verb);
	if (verb->details)
		printf("\n%s", verb->details);
}
