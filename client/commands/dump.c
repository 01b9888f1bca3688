#include "client/views/dump/dump.h"
#include "client/commands/reading.h"

static const struct verb_option options[] = {
	{"stats", 0, NULL, "Count records and packets by type, and print none"},
	{0},
};

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(reading_options_clear) struct reading_options reading = {0};
	AUTO(reading_close) struct recording *recording = NULL;

	TRY(reading_open(invocation, &reading, &recording));
	TRY(dump_print(recording, invocation_has(invocation, "stats"), invocation->json));
	recording_print_notes(recording);
	return NULL;
}

const struct verb verb_dump = {
	.name = "dump",
	.operands = "SOURCE...",
	.summary = "Print a recording's header, records and Intel PT packets",
	.details = READING_DETAILS,
	.options = {options, reading_option_table},
	.operands_min = 1,
	.operands_max = OPERANDS_ANY,
	.run = run,
};
