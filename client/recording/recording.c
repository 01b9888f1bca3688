#include "client/recording/stack_maker.h"
#include "client/recording/state.h"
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

struct recorded_event *recording_event(struct recording *recording,
				       const struct perfdata_event *event)
{
	struct event_entry *entry;

	HASH_FIND_STR(recording->events_by_name, event->name, entry);
	if (entry)
		return &entry->event;
	entry = NEW(struct event_entry);
	entry->event = (struct recorded_event){
		.name = xstrdup(event->name),
		.index = recording->summary.events.count,
		.attr = event->attr,
		.selected = reading_options_take_event(recording->options, event->name),
	};
	HASH_ADD_KEYPTR(hh, recording->events_by_name, entry->event.name, strlen(event->name),
			entry);
	VECTOR_PUSH(&recording->summary.events, &entry->event);
	return &entry->event;
}

void recording_warn(struct recording *recording, struct error *error)
{
	VECTOR_PUSH(&recording->warnings, error_text(error));
	error_free(error);
}

static struct error *check_event_filter(const struct recording *recording)
{
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};

	VECTOR_EACH(event, &recording->summary.events) {
		if ((*event)->selected)
			return NULL;
		buffer_printf(&names, "%s%s", names.size ? ", " : "", (*event)->name);
	}
	if (!names.size)
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "The recording has no event '%s'.",
				    recording->options->events.items[0]),
			  "Its events: %s.", buffer_text(&names));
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
	TRY(check_event_filter(recording));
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
