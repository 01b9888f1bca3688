#include "client/recording/stack_maker.h"
#include "client/recording/state.h"
#include "client/recording/tracing_data.h"
#include "client/terminal/progress.h"

#include <uthash.h>

struct event_entry {
	struct recorded_event event;
	UT_hash_handle hh;
};

void recording_free(struct recording *recording)
{
	sample_merge_free(recording->merge);
	recording_end_progress(recording);
	stack_maker_free(recording->stacks);
	symbols_free(recording->symbols);
	module_set_free(recording->modules);
	VECTOR_EACH(planned, &recording->plan)
		if (planned->reader)
			perfdata_reader_close(planned->reader);
	VECTOR_CLEAR(&recording->plan);
	source_files_clear(&recording->sources);

	struct recording_summary *summary = &recording->summary;

	HASH_CLEAR(hh, recording->events_by_name);
	VECTOR_EACH(event, &summary->events) {
		free((*event)->name);
		free(*event);
	}
	VECTOR_EACH(gap, &summary->gaps)
		free(gap->cause);
	VECTOR_CLEAR(&summary->events);
	VECTOR_CLEAR(&summary->gaps);
	VECTOR_CLEAR(&summary->triggers);
	strings_clear(&recording->warnings);
	free(recording->title);
	free(recording);
}

/* The pipes of older versions of perf name a tracepoint in its format alone. */
static char *name_event(const struct perfdata_info *info, const struct perfdata_event *event)
{
	struct tracepoint_format format;
	char *name = NULL;

	if (!event->name_is_own && event->attr.type == PERF_TYPE_TRACEPOINT &&
	    tracing_data_find(&info->tracing_data, event->attr.config, &format))
		name = tracepoint_format_name(&format);
	return name ?: xstrdup(event->name);
}

struct recorded_event *recording_event(struct recording *recording,
				       const struct perfdata_info *info,
				       const struct perfdata_event *event)
{
	AUTO_FREE char *name = name_event(info, event);
	struct event_entry *entry;

	HASH_FIND_STR(recording->events_by_name, name, entry);
	if (!entry) {
		entry = NEW(struct event_entry);
		entry->event = (struct recorded_event){
			.name = xstrdup(name),
			.index = recording->summary.events.count,
			.attr = event->attr,
			.selected = reading_options_take_event(recording->options, name),
		};
		HASH_ADD_KEYPTR(hh, recording->events_by_name, entry->event.name, strlen(name),
				entry);
		VECTOR_PUSH(&recording->summary.events, &entry->event);
	}
	entry->event.knows_cpu |= (event->attr.sample_type & PERF_SAMPLE_CPU) != 0;
	return &entry->event;
}

void recording_warn(struct recording *recording, struct error *error)
{
	VECTOR_PUSH(&recording->warnings, error_text(error));
	error_free(error);
}

static struct error *check_event(const struct recording *recording, const char *wanted)
{
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};

	VECTOR_EACH(event, &recording->summary.events) {
		if (event_name_matches((*event)->name, wanted))
			return NULL;
		if (!event_is_sideband(*event))
			buffer_printf(&names, "%s%s", names.size ? ", " : "", (*event)->name);
	}
	return error_hint(error_new(ERROR_FAILED, "The recording has no event '%s'.", wanted),
			  "Its events: %s.", names.size ? buffer_text(&names) : "none");
}

/* A filter that nothing could pass is refused. */
static struct error *check_filters(struct recording *recording)
{
	bool any_selected = false, knows_cpu = recording->aux_type;

	if (!recording->summary.events.count)
		return NULL;
	VECTOR_EACH(event, &recording->summary.events) {
		any_selected |= (*event)->selected;
		knows_cpu |= (*event)->selected && (*event)->knows_cpu;
	}
	VECTOR_EACH(wanted, &recording->options->events) {
		struct error *error = check_event(recording, *wanted);

		if (error && !any_selected)
			return error;
		if (error)
			recording_warn(recording, error);
	}
	if (recording->options->has_cpus && !knows_cpu)
		return error_hint(
			error_new(ERROR_FAILED,
				  "The samples of %s don't say which CPU they are from.",
				  recording->title),
			"Leave out --cpu, or record with tracectl or 'perf record --sample-cpu'.");
	return NULL;
}

static char *join_words(char *const *words, size_t count)
{
	struct buffer text = {0};

	for (size_t i = 0; i < count; i++)
		buffer_printf(&text, "%s%s", i ? " " : "", words[i]);
	return buffer_take(&text);
}

struct error *recording_open(const struct reading_options *options,
			     const struct link_address *daemon, char *const *sources, size_t count,
			     struct recording **ret)
{
	AUTO(recording_free) struct recording *recording = NEW(struct recording);

	recording->options = options;
	recording->title = join_words(sources, count);
	recording->modules = module_set_new(&(struct module_hooks){.keep_unused = true});
	recording->symbols = symbols_new(&(struct symbol_options){
		.binaries = &options->binaries,
		.symfs = options->symfs,
		.no_download = options->no_download,
		.no_inline = options->no_inline,
	});
	recording->stacks = stack_maker_new(recording->symbols);
	TRY(sources_resolve(sources, count, options->range, daemon, &recording->sources));
	TRY(recording_plan(recording));
	TRY(check_filters(recording));
	*ret = MOVE(recording);
	return NULL;
}

void recording_hide_progress(struct recording *recording)
{
	recording->progress_hidden = true;
}

void recording_begin_progress(struct recording *recording)
{
	uint64_t total = 0;

	VECTOR_EACH(planned, &recording->plan)
		total += planned->size;
	if (!recording->progress_hidden)
		recording->progress = progress_begin("Reading", total);
}

void recording_end_progress(struct recording *recording)
{
	if (recording->progress)
		progress_end(MOVE(recording->progress));
}

uint32_t recording_aux_type(const struct recording *recording)
{
	return recording->aux_type;
}

const struct recording_summary *recording_summary(const struct recording *recording)
{
	return &recording->summary;
}

bool recording_has_gap(const struct recording *recording, uint64_t since, uint64_t until)
{
	VECTOR_EACH(gap, &recording->summary.gaps)
		if (gap->start < until && gap->end > since)
			return true;
	return false;
}

const struct reading_options *recording_options(const struct recording *recording)
{
	return recording->options;
}

struct symbols *recording_symbols(const struct recording *recording)
{
	return recording->symbols;
}

const char *recording_title(const struct recording *recording)
{
	return recording->title;
}

size_t recording_file_count(const struct recording *recording)
{
	return recording->plan.count;
}
