#include "client/views/script/script.h"
#include "client/commands/reading.h"
#include "client/terminal/terminal.h"
#include "client/views/script/flow_script.h"
#include "common/base/log.h"

static const struct verb_option options[] = {
	{"flow", 0, "LINES", "Decode Intel PT into calls, branches or instructions"},
	{0},
};

static struct error *print_flow(struct recording *recording, enum flow_lines lines, bool json)
{
	AUTO(flow_free) struct flow *flow = flow_new(recording);

	TRY(flow_script_print(flow, lines, json));
	terminal_end_output();
	flow_print_notes(flow);
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(reading_options_clear) struct reading_options reading = {0};
	AUTO(reading_close) struct recording *recording = NULL;
	const char *flow = invocation_text(invocation, "flow");
	enum flow_lines lines = FLOW_CALLS;

	if (flow)
		TRY(flow_lines_parse(flow, &lines));
	TRY(reading_open(invocation, &reading, &recording));
	TRY(flow ? print_flow(recording, lines, invocation->json)
		 : script_print(recording, invocation->json));
	recording_print_notes(recording);
	if (!flow && flow_is_selected(recording))
		log_info("The recording also has Intel PT, which --flow calls decodes.");
	return NULL;
}

const struct verb verb_script = {
	.name = "script",
	.operands = "SOURCE...",
	.summary = "Print every sample, or the decoded Intel PT",
	.details = READING_DETAILS,
	.options = {options, reading_option_table},
	.operands_min = 1,
	.operands_max = OPERANDS_ANY,
	.run = run,
};
