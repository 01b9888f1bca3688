#include "client/views/script/script.h"
#include "client/commands/reading.h"
#include "client/views/script/flow_script.h"
#include "client/views/syscalls/call_lines.h"
#include "common/base/log.h"

static const struct verb_option options[] = {
	{"flow", 0, "LINES", "Decode Intel PT or CoreSight into calls, branches or instructions"},
	{"syscalls", 0, NULL, "Print system calls, as trace does"},
	{0},
};

static struct error *print_flow(struct selection *selection, enum flow_lines lines, bool json)
{
	TRY(selection_open_flow(selection, false));
	return flow_script_print(selection->flow, lines, json);
}

/* A trace without branches has few lines, so it needs no --flow where nothing else is selected. */
static bool has_only_values(struct recording *recording)
{
	VECTOR_EACH(event, &recording_summary(recording)->events)
		if ((*event)->selected && !(*event)->is_trace && !event_is_sideband(*event))
			return false;
	return flow_lacks_branches(recording);
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(reading_clear) struct reading reading = {0};
	const char *flow = invocation_text(invocation, "flow");
	bool syscalls = invocation_has(invocation, "syscalls");
	enum flow_lines lines = FLOW_BRANCHES;

	if (flow && syscalls)
		return error_new(ERROR_USAGE, "--flow and --syscalls exclude each other.");
	if (flow)
		TRY(flow_lines_parse(flow, &lines));
	TRY(reading_parse(invocation, &reading));
	TRY(reading_open(&reading));

	bool decodes = flow || (!syscalls && has_only_values(reading.selection.recording));

	TRY(decodes ? print_flow(&reading.selection, lines, invocation->json)
		    : (syscalls ? call_lines_print : script_print)(reading.selection.recording,
								   invocation->json));
	reading_print_notes(&reading);
	if (!decodes && flow_is_selected(reading.selection.recording))
		log_info("The recording also has %s, which --flow calls decodes.",
			 flow_format(reading.selection.recording)->title);
	return NULL;
}

const struct verb verb_script = {
	.name = "script",
	.operands = "[SOURCE...]",
	.summary = "Print every sample, or the decoded processor trace",
	.details = READING_DETAILS,
	.options = {options, filter_option_table, reading_option_table},
	.operands_max = OPERANDS_ANY,
	.run = run,
};
