#include "client/recording/recording.h"

#include "client/recording/closing_notes.h"
#include "client/recording/tracepoints.h"

struct recording {
	struct file_context context;
	struct source_files sources;
	struct sample_filter filter;
	struct sample_merge *merge; /* NULL until the first sample is asked for */
	bool sampled, progress_hidden, finished;
};

void recording_free(struct recording *recording)
{
	if (recording->merge)
		sample_merge_free(recording->merge);
	recording_end_progress(recording);
	tracepoints_free(recording->context.tracepoints);
	plan_clear(&recording->context.plan);
	summary_clear(&recording->context.summary);
	source_files_clear(&recording->sources);
	free(recording);
}

static struct error *check_event(const struct file_context *context, const char *wanted)
{
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};

	VECTOR_EACH(event, &context->summary.events) {
		if (event_name_matches((*event)->name, wanted))
			return NULL;
		if (!event_is_sideband(*event))
			buffer_printf(&names, "%s%s", names.size ? ", " : "", (*event)->name);
	}
	return error_hint(error_new(ERROR_FAILED, "The recording has no event '%s'.", wanted),
			  "Its events: %s.", names.size ? buffer_text(&names) : "none");
}

/* A filter that nothing could pass is refused. */
static struct error *check_filters(struct file_context *context)
{
	bool any_selected = false, knows_cpu = context->plan.aux_type;

	if (!context->summary.events.count)
		return NULL;
	VECTOR_EACH(event, &context->summary.events) {
		any_selected |= (*event)->selected;
		knows_cpu |= (*event)->selected && (*event)->knows_cpu;
	}
	VECTOR_EACH(wanted, &context->options->events) {
		struct error *error = check_event(context, *wanted);

		if (error && !any_selected)
			return error;
		if (error)
			summary_warn(&context->summary, error);
	}
	if (context->options->branches && !any_selected)
		return error_hint(
			error_new(ERROR_FAILED, "%s has no branch stacks%s.",
				  context->summary.title,
				  context->options->events.count ? " in those events" : ""),
			"They are recorded with -b.");
	if (context->options->has_cpus && !knows_cpu)
		return error_hint(
			error_new(ERROR_FAILED,
				  "The samples of %s don't say which CPU they are from.",
				  context->summary.title),
			"Leave out --cpu, or record with tracectl or 'perf record --sample-cpu'.");
	return NULL;
}

struct error *recording_open(const struct reading_options *options, struct code_tables *code,
			     struct source_files *sources, struct recording **ret)
{
	AUTO(recording_free) struct recording *recording = NEW(struct recording);
	struct file_context *context = &recording->context;

	recording->sources = *sources;
	*sources = (struct source_files){0};
	context->options = options;
	context->code = code;
	context->tracepoints = tracepoints_new();
	context->summary.title = xstrdup(recording->sources.title);
	TRY(plan_make(&recording->sources, options, &context->summary, &context->plan));
	context->summary.knows_wall_clock = context->plan.knows_wall_clock;
	VECTOR_EACH(source, &recording->sources)
		context->summary.growing |= source_is_growing(source);
	TRY(check_filters(context));
	*ret = MOVE(recording);
	return NULL;
}

void recording_set_filter(struct recording *recording, struct sample_filter filter)
{
	recording->filter = filter;
}

struct file_context *recording_begin_sampling(struct recording *recording,
					      struct sample_filter *ret)
{
	recording->sampled = true;
	recording_begin_progress(recording);
	*ret = recording->filter;
	return &recording->context;
}

struct error *recording_next(struct recording *recording, const struct recorded_sample **ret)
{
	if (!recording->merge) {
		struct sample_filter filter;
		struct file_context *context = recording_begin_sampling(recording, &filter);

		recording->merge = sample_merge_new(context, filter);
	}
	TRY(sample_merge_next(recording->merge, ret));
	if (!*ret)
		recording_end_progress(recording);
	return NULL;
}

size_t recording_file_count(const struct recording *recording)
{
	return recording->context.plan.files.count;
}

uint64_t recording_planned_length(const struct recording *recording)
{
	const struct reading_plan *plan = &recording->context.plan;
	uint64_t first = UINT64_MAX, last = 0;

	VECTOR_EACH(file, &plan->files) {
		struct overlap taken =
			intervals_overlap(&file->in_range, file->span.from, file->span.to);

		if (!taken.any || file->span.to == UINT64_MAX)
			continue;
		first = MIN(first, plan_time(plan, file, taken.from));
		last = MAX(last, plan_time(plan, file, taken.to));
	}
	return last - MIN(first, last);
}

struct error *recording_open_file(struct recording *recording, size_t index,
				  struct recording_file **ret)
{
	return recording_file_open(&recording->context, index, ret);
}

void recording_hide_progress(struct recording *recording)
{
	recording->progress_hidden = true;
}

void recording_begin_progress(struct recording *recording)
{
	struct file_context *context = &recording->context;
	uint64_t total = 0;

	VECTOR_EACH(planned, &context->plan.files)
		total += planned->size;
	if (context->options->progress && !recording->progress_hidden)
		context->progress = context->options->progress->begin("Reading", total);
}

void recording_end_progress(struct recording *recording)
{
	struct file_context *context = &recording->context;

	if (context->progress)
		context->options->progress->end(MOVE(context->progress));
}

void recording_finish(struct recording *recording)
{
	struct recording_summary *summary = &recording->context.summary;

	if (recording->finished)
		return;
	recording->finished = true;
	intervals_merge(&summary->recorded);
	summary->recorded_ns = intervals_overlap(&summary->recorded, 0, UINT64_MAX).length;
	closing_notes_add(&recording->context, &recording->sources, recording->sampled);
}

uint32_t recording_aux_type(const struct recording *recording)
{
	return recording->context.plan.aux_type;
}

struct recording_summary *recording_summary(struct recording *recording)
{
	return &recording->context.summary;
}

const struct source_files *recording_sources(const struct recording *recording)
{
	return &recording->sources;
}

const struct reading_options *recording_options(const struct recording *recording)
{
	return recording->context.options;
}

struct symbols *recording_symbols(const struct recording *recording)
{
	return recording->context.code->symbols;
}
