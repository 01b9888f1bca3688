#include "client/commands/reading.h"
#include "client/views/export/difference.h"
#include "client/views/export/flame_graph.h"
#include "client/views/output_file.h"
#include "common/base/text.h"

struct comparison {
	struct reading_options options;
	struct recording *recordings[STACK_SIDES];
	struct weighted_profile sides[STACK_SIDES];
};

static void comparison_clear(struct comparison *comparison)
{
	for (int side = 0; side < STACK_SIDES; side++) {
		weighted_profile_clear(&comparison->sides[side]);
		if (comparison->recordings[side])
			reading_close(comparison->recordings[side]);
	}
	reading_options_clear(&comparison->options);
}

static struct error *read_sides(struct comparison *comparison, bool inlined)
{
	struct weighted_profile *sides = comparison->sides;

	for (int side = 0; side < STACK_SIDES; side++) {
		struct recording *recording = comparison->recordings[side];

		TRY(weighted_profile_read(recording, inlined ? PROFILE_INLINED : 0, &sides[side]));
		if (!sides[side].profile->samples) {
			weighted_profile_print_notes(&sides[side]);
			return error_new(ERROR_FAILED, "%s has no %s to compare.",
					 recording_title(recording), sides[side].unit);
		}
	}
	if (!text_equal(sides[BEFORE].unit, sides[AFTER].unit))
		return error_hint(error_new(ERROR_FAILED, "Can't compare %s with %s.",
					    sides[BEFORE].unit, sides[AFTER].unit),
				  "Choose the same kind of event in both with --event.");
	return NULL;
}

static void write_flame_graph(const struct weighted_profile *sides, bool inlined, FILE *out)
{
	AUTO(stack_tree_free)
	struct stack_tree *tree = stack_tree_new(
		sides, STACK_SIDES, TREE_SHARED_MODULES | (inlined ? TREE_INLINED : 0));
	AUTO_FREE char *before = weighted_profile_describe(&sides[BEFORE]);
	AUTO_FREE char *after = weighted_profile_describe(&sides[AFTER]);
	AUTO_FREE char *subtitle = xasprintf("Before: %s. After: %s.", before, after);
	AUTO_FREE char *title = xasprintf("%s → %s", recording_title(sides[BEFORE].recording),
					  recording_title(sides[AFTER].recording));

	flame_graph_write(&(struct flame_graph){tree, title, subtitle, sides->unit, true}, out);
}

static struct error *run(struct invocation *invocation)
{
	AUTO_CLEAR(comparison_clear) struct comparison comparison = {0};
	AUTO_CLEAR(output_file_clear) struct output_file graph = {0};
	const char *path = invocation_text(invocation, "output");
	bool inlined;

	if (text_equal(invocation->operands.items[BEFORE], "-") &&
	    text_equal(invocation->operands.items[AFTER], "-"))
		return error_new(ERROR_USAGE, "Standard input can be read only once.");
	TRY(reading_parse(invocation, &comparison.options));
	for (int side = 0; side < STACK_SIDES; side++)
		TRY(recording_open(&comparison.options, &invocation->address,
				   &invocation->operands.items[side], 1,
				   &comparison.recordings[side]));
	if (path)
		TRY(output_file_open(path, &graph));
	inlined = path && !comparison.options.no_inline;
	TRY(read_sides(&comparison, inlined));
	if (path) {
		write_flame_graph(comparison.sides, inlined, graph.stream);
		TRY(output_file_commit(&graph));
	}
	if (graph.stream != stdout)
		difference_print(comparison.sides, invocation->json);
	for (int side = 0; side < STACK_SIDES; side++)
		weighted_profile_print_notes(&comparison.sides[side]);
	return NULL;
}

static const struct verb_option diff_options[] = {
	{"output", 'o', "FILE.svg", "Also write a differential flame graph"},
	{0},
};

const struct verb verb_diff = {
	.name = "diff",
	.operands = "BEFORE AFTER",
	.summary = "Show what grew and what shrank between two sources",
	.details = "Each side is scaled to its own total, and changes are in percentage "
		   "points.\n\n" READING_DETAILS,
	.options = {diff_options, reading_option_table},
	.operands_min = 2,
	.operands_max = 2,
	.run = run,
};
