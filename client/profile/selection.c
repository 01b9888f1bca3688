#include "client/profile/selection.h"

#include "client/profile/trace_feeder.h"
#include "client/sources/sources.h"

void selection_options_clear(struct selection_options *options)
{
	strings_clear(&options->sources);
	reading_options_clear(&options->reading);
	filter_options_clear(&options->filters);
}

void selection_clear(struct selection *selection)
{
	if (selection->flow)
		flow_free(selection->flow);
	if (selection->recording)
		recording_free(selection->recording);
	if (selection->filter)
		filter_free(selection->filter);
	*selection = (struct selection){0};
}

/*
 * A session's and a directory's files are picked unopened, by the wall clock. If that was set
 * within a range such as the last ten minutes, the range reaches into files that were passed over.
 */
static bool may_have_missed_files(const struct source_files *files)
{
	bool picked = false;

	VECTOR_EACH(file, files) {
		if (file->named && !source_is_regular(file))
			return false; /* it can't be read again */
		picked |= !file->named && time_range_needs_wall_clock(&file->range) &&
			  !file->range.dated;
	}
	return picked;
}

static struct error *open_recording(const struct selection_options *options,
				    struct code_tables *code, struct recording **ret)
{
	struct source_request request = {
		.words = options->sources.items,
		.count = options->sources.count,
		.range = options->reading.range,
		.daemon = options->daemon,
		.bundles = &code->bundles,
		.link = options->link,
		.every_file = options->every_file,
	};

	for (;; request.every_file = true) {
		AUTO_CLEAR(source_files_clear) struct source_files files = {0};

		if (options->files)
			source_files_copy(&files, options->files);
		else
			TRY(sources_resolve(&request, &files));

		bool doubtful = !request.every_file && may_have_missed_files(&files);

		TRY(recording_open(&options->reading, code, &files, ret));
		if (!doubtful || !recording_summary(*ret)->steps.count)
			return NULL;
		recording_free(MOVE(*ret));
	}
}

struct error *selection_open(const struct selection_options *options, struct code_tables *code,
			     struct selection *ret)
{
	TRY(filter_new(&options->filters, &ret->filter));
	TRY(open_recording(options, code, &ret->recording));
	TRY(filter_bind(ret->filter, ret->recording, false));
	if (!filter_is_empty(ret->filter))
		recording_set_filter(ret->recording,
				     (struct sample_filter){filter_takes_sample, ret->filter});
	return NULL;
}

static bool takes_run(void *context, const struct run *run)
{
	struct selection *selection = context;
	struct label_subject subject = trace_label_subject(selection->flow, run);

	return filter_takes_labels(selection->filter, &subject);
}

struct error *selection_open_flow(struct selection *selection, bool heeds_frames)
{
	if (!heeds_frames && filter_needs_frames(selection->filter))
		return error_hint(error_new(ERROR_USAGE,
					    "A trace's flow can't be narrowed by its functions."),
				  "report, diff, annotate and the exports that add up can.");
	TRY(filter_bind(selection->filter, selection->recording, true));
	selection->flow = flow_new(selection->recording);
	if (!filter_is_empty(selection->filter))
		flow_set_filter(selection->flow, takes_run, selection);
	return NULL;
}

struct recording_summary *selection_finish(struct selection *selection)
{
	struct recording_summary *summary = recording_summary(selection->recording);

	if (selection->finished)
		return summary;
	selection->finished = true;
	if (selection->flow)
		flow_finish(selection->flow);
	recording_finish(selection->recording);
	filter_explain(selection->filter, &summary->warnings);
	return summary;
}
