#include "client/views/report/report.h"
#include "client/commands/reading.h"
#include "client/terminal/terminal.h"
#include "client/views/report/flow_report.h"

#define TREE_MIN_PERCENT 0.5

static const struct verb_option options[] = {
	{"by", 0, "KEY", "symbol (default), module, line, comm, pid, tid or cpu"},
	{"tree", 0, NULL, "Show the paths of calls, from the roots down"},
	{"min-percent", 0, "N", "Leave out rows with a smaller total (default: 0; 0.5 in a tree)"},
	{"syscalls", 0, NULL, "Sum up system calls, from the raw_syscalls events"},
	{0},
};

static struct error *parse_options(const struct invocation *invocation, struct report_options *ret)
{
	const char *percent = invocation_text(invocation, "min-percent");
	bool tree = invocation_has(invocation, "tree");
	int key = BY_SYMBOL;
	char *rest;

	if (invocation_has(invocation, "syscalls") &&
	    (tree || percent || invocation_has(invocation, "by")))
		return error_new(ERROR_USAGE,
				 "--syscalls goes with none of --by, --tree and --min-percent.");
	TRY(invocation_choice(invocation, "by", report_keys, &key));
	*ret = (struct report_options){
		.key = (enum report_key)key,
		.min_percent = tree && !invocation->json ? TREE_MIN_PERCENT : 0,
		.json = invocation->json,
	};
	if (!percent)
		return NULL;
	ret->min_percent = strtod(percent, &rest);
	if (rest == percent || *rest || !(ret->min_percent >= 0 && ret->min_percent <= 100))
		return error_new(ERROR_USAGE,
				 "--min-percent takes a number from 0 to 100, not '%s'.", percent);
	return NULL;
}

static struct error *report_flow(const struct invocation *invocation, struct recording *recording,
				 const struct report_options *report)
{
	AUTO(flow_free) struct flow *flow = flow_new(recording);

	TRY(flow_report_print(flow, report, invocation_has(invocation, "tree")));
	terminal_end_output();
	flow_print_notes(flow);
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(reading_options_clear) struct reading_options reading = {0};
	AUTO(reading_close) struct recording *recording = NULL;
	struct report_options report = {0};

	TRY(parse_options(invocation, &report));
	TRY(reading_open(invocation, &reading, &recording));
	if (invocation_has(invocation, "syscalls"))
		TRY(report_print_syscalls(recording, invocation->json));
	else if (flow_is_selected(recording))
		TRY(report_flow(invocation, recording, &report));
	else if (invocation_has(invocation, "tree"))
		TRY(report_print_tree(recording, &report));
	else
		TRY(report_print_flat(recording, &report));
	recording_print_notes(recording);
	return NULL;
}

const struct verb verb_report = {
	.name = "report",
	.operands = "SOURCE...",
	.summary = "Show where the time went",
	.details = READING_DETAILS,
	.options = {options, reading_option_table},
	.operands_min = 1,
	.operands_max = OPERANDS_ANY,
	.run = run,
};
