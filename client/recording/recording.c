#include "client/recording/stack_maker.h"
#include "client/recording/state.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <unistd.h>
#include <uthash.h>

struct event_entry {
	struct recorded_event event;
	UT_hash_handle hh;
};

/* The times that a file covers. 0: unknown. */
struct file_span {
	struct time_range range;
	bool knows_wall_clock;
};

void recording_free(struct recording *recording)
{
	sample_merge_free(recording->merge);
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

struct error *source_open(const struct source_file *source, struct perfdata_reader **ret)
{
	AUTO_FREE char *path = source_present_path(source);

	if (path)
		return perfdata_reader_open(path, ret);

	int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return error_errno("Can't read standard input");
	return perfdata_reader_open_fd(fd, "Standard input", ret);
}

static struct file_span read_span(const struct perfdata_info *info)
{
	AUTO_CLEAR(notes_clear) struct notes notes = {0};
	struct time_range range = {.first = info->first_sample_time,
				   .last = info->last_sample_time};

	/* AUX data reaches beyond the samples. */
	if (info->aux_type)
		range = (struct time_range){0};
	if (info->notes.size)
		error_free(notes_decode(info->notes.data, info->notes.size, &notes));
	if (notes.start) {
		range.since = notes.start;
		range.until = info->unfinished ? 0 : notes.end;
	} else if (info->clock.wall && range.last) {
		range.since = info->clock.wall + (range.first - info->clock.time);
		range.until = info->clock.wall + (range.last - info->clock.time);
	}
	return (struct file_span){range, info->clock.wall || notes.clocks.count};
}

static bool overlaps(struct time_range a, struct time_range b)
{
	struct time_range both = time_range_intersect(a, b);

	return (!both.until || both.since <= both.until) && (!both.last || both.first <= both.last);
}

static struct error *plan_file(struct recording *recording, const struct source_file *source)
{
	AUTO(perfdata_reader_close) struct perfdata_reader *reader = NULL;

	TRY(source_open(source, &reader));

	const struct perfdata_info *info = perfdata_reader_info(reader);
	struct file_span span = read_span(info);
	struct planned_file planned = {source, NULL, span.range.first, span.range.since, 0};
	uint64_t done;

	if (time_range_needs_wall_clock(&source->range) && !span.knows_wall_clock)
		return error_hint(
			error_new(ERROR_FAILED, "%s does not know the time of day.",
				  source->path ?: "Standard input"),
			"Give the range in seconds, as script prints them, or record with "
			"tracectl or 'perf record -k monotonic'.");
	VECTOR_EACH(event, &info->events)
		recording_event(recording, *event);
	if (!overlaps(span.range, source->range))
		return NULL;
	if (info->aux_type && recording->aux_type != AUXTRACE_INTEL_PT)
		recording->aux_type = info->aux_type;
	recording->all_know_wall_clock &= span.knows_wall_clock;
	perfdata_reader_progress(reader, &done, &planned.size);
	if (recording->sources.count == 1 || !source_is_regular(source) ||
	    source_is_growing(source))
		planned.reader = MOVE(reader);
	VECTOR_PUSH(&recording->plan, planned);
	return NULL;
}

static int compare_starts(const void *left, const void *right, void *context)
{
	const struct planned_file *a = left, *b = right;
	uint64_t start_a = planned_file_start(context, a), start_b = planned_file_start(context, b);

	if (start_a != start_b)
		return start_a < start_b ? -1 : 1;
	return (a->source > b->source) - (a->source < b->source);
}

/* One bad file among a directory's or a session's costs only itself. */
static struct error *plan_files(struct recording *recording)
{
	AUTO(error_free) struct error *first_failure = NULL;
	bool any_read = false;

	recording->all_know_wall_clock = true;
	VECTOR_EACH(source, &recording->sources) {
		struct error *error = plan_file(recording, source);

		if (error && source->named)
			return error;
		any_read |= !error;
		if (error && !first_failure && !source_is_growing(source))
			first_failure = error_copy(error);
		if (error)
			recording_warn(recording, error);
	}
	if (first_failure && !any_read)
		return MOVE(first_failure);
	if (recording->plan.count)
		qsort_r(recording->plan.items, recording->plan.count,
			sizeof(*recording->plan.items), compare_starts, recording);
	return NULL;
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
	TRY(plan_files(recording));
	TRY(check_event_filter(recording));
	*ret = MOVE(recording);
	return NULL;
}

void recording_hide_progress(struct recording *recording)
{
	recording->progress_hidden = true;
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
