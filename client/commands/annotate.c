#include "client/commands/reading.h"
#include "client/views/annotate/annotation.h"

static void annotation_options_clear(struct annotation_options *options)
{
	strings_clear(&options->names);
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(reading_clear) struct reading reading = {0};
	AUTO_CLEAR(annotation_options_clear) struct annotation_options options = {0};

	invocation_texts(invocation, "symbol", &options.names);
	if (!options.names.count)
		return error_hint(error_new(ERROR_USAGE, "Name a function with --symbol."),
				  "'tracectl report' lists them.");
	TRY(reading_parse(invocation, &reading));
	reading_default_frames(&reading, invocation, SHOW_NATIVE);
	options = (struct annotation_options){options.names, reading.label, reading.limit,
					      invocation->json};
	reading.needs.detail = FRAMES_ADDRESSES;
	reading.needs.leaf_only = reading.needs.instructions = true;
	TRY(reading_query(&reading));

	struct scale scale = annotation_scale(reading.profile, reading.needs.measure);
	struct error *error = annotation_print(&scale, &options);

	reading_print_notes(&reading);
	reading_name_other_measures(&reading);
	return error;
}

static const struct verb_option annotate_options[] = {
	{"symbol", 's', "NAME", "The function, as report names it; may be repeated"},
	{0},
};

const struct verb verb_annotate = {
	.name = "annotate",
	.operands = "[SOURCE...]",
	.summary = "Show a function's source lines and disassembly, with counts",
	.details = "For a Python, Java or JavaScript function, add --frames "
		   "language.\n\n" READING_DETAILS,
	.options = {annotate_options, aggregate_option_table, filter_option_table,
		    reading_option_table},
	.operands_max = OPERANDS_ANY,
	.run = run,
};
