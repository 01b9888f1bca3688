#include "client/commands/reading.h"
#include "client/terminal/terminal.h"
#include "client/views/annotate/annotation.h"
#include "client/views/export/flow_export.h"

static struct error *count_samples(struct recording *recording, struct annotation *annotation)
{
	AUTO(profile_free) struct profile *profile = NULL;

	TRY(profile_build(recording, PROFILE_ADDRESSES | PROFILE_LEAF_ONLY, &profile));
	VECTOR_EACH(stack, &profile->stacks)
		if ((*stack)->depth)
			annotation_add(annotation, (*stack)->frames[0], (*stack)->samples);
	return NULL;
}

static struct error *annotate(struct recording *recording, const struct strings *names, bool json)
{
	AUTO(flow_free)
	struct flow *flow = flow_is_selected(recording) ? flow_new(recording) : NULL;
	AUTO(annotation_free)
	struct annotation *annotation = annotation_new(recording_symbols(recording));
	struct error *error;

	TRY(flow ? flow_export_annotation(flow, annotation) : count_samples(recording, annotation));
	error = annotation_print(annotation, names, flow ? "instructions" : "samples", json);
	terminal_end_output();
	if (flow)
		flow_print_notes(flow);
	recording_print_notes(recording);
	return error;
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(reading_options_clear) struct reading_options options = {0};
	AUTO(reading_close) struct recording *recording = NULL;
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	invocation_texts(invocation, "symbol", &names);
	if (!names.count)
		return error_hint(error_new(ERROR_USAGE, "Name a function with --symbol."),
				  "'tracectl report' lists them.");
	TRY(reading_open(invocation, &options, &recording));
	return annotate(recording, &names, invocation->json);
}

static const struct verb_option annotate_options[] = {
	{"symbol", 's', "NAME", "The function, as report names it; may be repeated"},
	{0},
};

const struct verb verb_annotate = {
	.name = "annotate",
	.operands = "SOURCE...",
	.summary = "Show a function's source lines and disassembly, with counts",
	.details = READING_DETAILS,
	.options = {annotate_options, reading_option_table},
	.operands_min = 1,
	.operands_max = OPERANDS_ANY,
	.run = run,
};
