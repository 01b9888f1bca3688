#include "client/views/dump/dump.h"
#include "client/commands/reading.h"

static const struct verb_option options[] = {
	{"stats", 0, NULL, "Count records and packets by type, and print none"},
	{0},
};

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(reading_clear) struct reading reading = {0};

	TRY(reading_parse(invocation, &reading));
	TRY(reading_open(&reading));
	TRY(dump_print(reading.selection.recording, invocation_has(invocation, "stats"),
		       invocation->json));
	reading_print_notes(&reading);
	return NULL;
}

const struct verb verb_dump = {
	.name = "dump",
	.operands = "[SOURCE...]",
	.summary = "Print a recording's header, records and trace packets",
	.details = READING_DETAILS,
	.options = {options, reading_option_table},
	.operands_max = OPERANDS_ANY,
	.run = run,
};
