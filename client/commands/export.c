#include "client/commands/reading.h"
#include "client/terminal/terminal.h"
#include "client/views/export/flame_graph.h"
#include "client/views/timeline/flow_timeline.h"
#include "client/views/export/folded.h"
#include "client/views/output_file.h"
#include "client/views/export/pprof.h"
#include "client/views/timeline/sample_timeline.h"
#include "client/views/timeline/timeline_notes.h"
#include "common/base/log.h"
#include "common/base/text.h"

struct export
{
	struct weighted_profile weighted; /* a timeline has only its recording and flow */
	uint64_t min_duration;
	FILE *out;
};

static struct error *read_profile(struct export *export, unsigned keys)
{
	TRY(weighted_profile_read(export->weighted.recording, keys, &export->weighted));
	if (!export->weighted.profile->samples)
		log_warning("The export is empty.");
	return NULL;
}

static struct error *read_tree(struct export *export, unsigned options, struct stack_tree **ret)
{
	bool inlined = !recording_options(export->weighted.recording)->no_inline;

	TRY(read_profile(export, PROFILE_COMM | (inlined ? PROFILE_INLINED : 0)));
	*ret = stack_tree_new(&export->weighted, 1,
			      options | TREE_COMM | (inlined ? TREE_INLINED : 0));
	return NULL;
}

static struct error *write_folded(struct export *export)
{
	AUTO(stack_tree_free) struct stack_tree *tree = NULL;

	TRY(read_tree(export, 0, &tree));
	folded_write(tree, export->out);
	return NULL;
}

static struct error *write_flame_graph(struct export *export)
{
	AUTO(stack_tree_free) struct stack_tree *tree = NULL;
	AUTO_FREE char *subtitle = NULL;

	TRY(read_tree(export, TREE_MODULES, &tree));
	subtitle = weighted_profile_describe(&export->weighted);
	flame_graph_write(&(struct flame_graph){tree, recording_title(export->weighted.recording),
						subtitle, export->weighted.unit, false},
			  export->out);
	return NULL;
}

static struct error *write_pprof(struct export *export)
{
	if (export->out == stdout && terminal_is_interactive())
		return error_hint(error_new(ERROR_USAGE, "A pprof profile is not text."),
				  "Write it to a file with -o.");
	TRY(read_profile(export, PPROF_PROFILE_KEYS));
	pprof_write(&export->weighted, export->out);
	return NULL;
}

static struct error *write_timeline(struct export *export)
{
	struct timeline *timeline = timeline_begin(export->out, export->min_duration);
	struct weighted_profile *source = &export->weighted;
	struct error *error;

	if (export->out == stdout && terminal_may_show_output())
		recording_hide_progress(source->recording);
	source->flow = flow_is_selected(source->recording) ? flow_new(source->recording) : NULL;
	error = source->flow ? flow_timeline_write(source->flow, timeline)
			     : sample_timeline_write(source->recording, timeline);
	timeline_add_notes(timeline, source);
	timeline_end(timeline);
	return error;
}

static const struct export_format {
	const char *name;
	const char *endings[4];
	struct error *(*write)(struct export *export);
} formats[] = {
	{"folded", {".folded", ".collapsed", ".txt"}, write_folded},
	{"svg", {".svg"}, write_flame_graph},
	{"pprof", {".pprof", ".gz", ".pb", ".prof"}, write_pprof},
	{"timeline", {".json"}, write_timeline},
};

static int format_of_path(const char *path)
{
	for (int i = 0; i < (int)ARRAY_SIZE(formats); i++)
		for (size_t j = 0; j < ARRAY_SIZE(formats->endings) && formats[i].endings[j]; j++)
			if (text_ends_with(path, formats[i].endings[j]))
				return i;
	return -1;
}

static struct error *choose_format(const struct invocation *invocation,
				   const struct export_format **ret)
{
	const char *names[ARRAY_SIZE(formats) + 1] = {0},
						*path = invocation_text(invocation, "output");
	int chosen = path && !text_equal(path, "-") ? format_of_path(path) : 0;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		names[i] = formats[i].name;
	TRY(invocation_choice(invocation, "format", names, &chosen));
	if (chosen < 0)
		return error_hint(error_new(ERROR_USAGE, "The name '%s' tells no format.", path),
				  "End it in .svg, .folded, .pb.gz or .json, or give --format.");
	*ret = &formats[chosen];
	if (invocation_has(invocation, "min-duration") && (*ret)->write != write_timeline)
		return error_new(ERROR_USAGE, "--min-duration is only for --format timeline.");
	return NULL;
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(reading_options_clear) struct reading_options options = {0};
	AUTO(reading_close) struct recording *recording = NULL;
	AUTO_CLEAR(output_file_clear) struct output_file file = {0};
	const struct export_format *format = formats;
	struct export export = {0};
	struct error *error;

	TRY(choose_format(invocation, &format));
	TRY(invocation_duration(invocation, "min-duration", &export.min_duration));
	TRY(reading_open(invocation, &options, &recording));
	TRY(output_file_open(invocation_text(invocation, "output"), &file));
	export.weighted.recording = recording;
	export.out = file.stream;
	error = format->write(&export) ?: output_file_commit(&file);
	if (!error)
		weighted_profile_print_notes(&export.weighted);
	weighted_profile_clear(&export.weighted);
	return error;
}

static const struct verb_option export_options[] = {
	{"format", 0, "FORMAT", "folded, svg, pprof or timeline; by default, as FILE ends"},
	{"output", 'o', "FILE", "Write to this file, not to standard output"},
	{"min-duration", 0, "DURATION", "Leave shorter calls out of a timeline"},
	{0},
};

const struct verb verb_export = {
	.name = "export",
	.operands = "SOURCE...",
	.summary = "Write a flame graph, folded stacks, a pprof profile or a timeline",
	.details = "FILE's ending chooses the format: .svg, .folded, .pb.gz (pprof) or .json "
		   "(timeline).\n\n" READING_DETAILS,
	.options = {export_options, reading_option_table},
	.operands_min = 1,
	.operands_max = OPERANDS_ANY,
	.run = run,
};
