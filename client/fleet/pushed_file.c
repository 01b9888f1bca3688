#include "client/fleet/pushed_file.h"

#include "client/fleet/schema.h"
#include "client/recording/copies.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/unwind/unwinder.h"

#include <unistd.h>

void push_context_clear(struct push_context *context)
{
	free(MOVE(context->directory));
	strings_clear(&context->names);
}

void pushed_file_clear(struct pushed_file *file)
{
	free(file->session);
	strings_clear(&file->label_names);
	strings_clear(&file->label_values);
	strings_clear(&file->warnings);
	if (file->samples)
		profile_free(file->samples);
	if (file->trace)
		profile_free(file->trace);
}

const char *pushed_file_label(const struct pushed_file *file, const char *name)
{
	for (size_t i = 0; i < file->label_names.count; i++)
		if (text_equal(file->label_names.items[i], name))
			return file->label_values.items[i];
	return NULL;
}

/* A key that the file has already keeps its value. */
static void add_label(struct pushed_file *file, const char *name, const char *value)
{
	if (!*value || pushed_file_label(file, name))
		return;
	strings_add(&file->label_names, name);
	strings_add(&file->label_values, value);
}

static void add_labels(struct pushed_file *file, const struct strings *labels)
{
	VECTOR_EACH(label, labels) {
		const char *equals = strchrnul(*label, '=');
		AUTO_FREE char *name = xstrndup(*label, (size_t)(equals - *label));

		add_label(file, name, equals + (*equals == '='));
	}
}

static struct error *describe(const struct source_file *source, struct planned_file *ret)
{
	AUTO_CLEAR(summary_clear) struct recording_summary summary = {0};

	return planned_file_describe(source, &(struct reading_options){0}, true, &summary, ret);
}

static bool reaches_into(const struct planned_file *planned, const struct time_range *range)
{
	AUTO_CLEAR(intervals_clear) struct intervals times = {0};

	file_clock_select(&planned->clock, range, &times);
	intervals_merge(&times);
	return intervals_overlap(&times, planned->span.from, planned->span.to).any;
}

static void take_header(const struct push_context *context, const struct planned_file *planned,
			struct pushed_file *file)
{
	const struct perfdata_info *info = perfdata_reader_info(planned->reader);
	AUTO_CLEAR(notes_clear) struct notes notes = {0};

	/* Damaged notes are reported when the file is read. */
	if (info->notes.size)
		error_free(notes_decode(info->notes.data, info->notes.size, &notes));
	file->session = planned->session ? xstrdup(notes.session) : NULL;
	file->id = planned->identity ?: copies_hash_contents(planned->source);
	file->bytes = planned->size;
	add_labels(file, context->labels);
	add_labels(file, &notes.labels);
	add_label(file, "host", info->hostname ?: "");
}

/* The path of what precedes it in its directory, for the caller to free; or NULL. */
static char *find_neighbour(struct push_context *context, const char *path)
{
	const char *name = strrchr(path, '/') + 1;
	AUTO_FREE char *directory = xstrndup(path, (size_t)(name - path));

	if (!text_equal(directory, context->directory)) {
		push_context_clear(context);
		context->directory = MOVE(directory);
		error_free(directory_list(AT_FDCWD, context->directory, &context->names));
	}
	for (size_t i = 1; i < context->names.count; i++)
		if (text_equal(context->names.items[i], name))
			return xasprintf("%s%s", context->directory, context->names.items[i - 1]);
	return NULL;
}

/*
 * The session's file before it tells of a gap between the two, and which records a snapshot
 * repeats. It is found by itself, so that a file gives the same rows whichever others are pushed
 * with it.
 */
static void add_predecessor(struct push_context *context, const struct planned_file *planned,
			    struct pushed_file *file, struct strings *sources)
{
	AUTO_FREE char *path = find_neighbour(context, planned->source->path);
	struct source_file source = {.path = path};
	AUTO_CLEAR(planned_file_clear) struct planned_file before = {0};

	if (!path || !path_exists_as(path, S_IFREG))
		return;

	AUTO(error_free) struct error *error = describe(&source, &before);

	if (error || !text_equal(before.session, planned->session) ||
	    before.sequence >= planned->sequence)
		return;
	file->previous_end = file_clock_wall(&before.clock, before.span.to);
	strings_add(sources, path);
}

static struct error *read_profiles(const struct push_context *context,
				   const struct strings *sources, bool has_waits,
				   struct pushed_file *file)
{
	struct selection_options options = {.sources = *sources,
					    .reading = context->options->reading};
	struct profile_needs needs = {
		.measure = has_waits ? WAIT_EVENT_NAME : "samples",
		.every_label = true,
		.detail = FRAMES_ADDRESSES,
		.step = BUCKET_LENGTH,
		.trace_depth_max = STACK_DEPTH_MAX,
	};

	options.reading.frames = SHOW_RAW;
	options.reading.last_file_only = true;
	options.reading.no_cache = true; /* a file is pushed once */
	code_tables_refresh(context->code);
	TRY(query_run(&options, &needs, context->code, &file->samples));
	needs.measure = "calls";
	if (!strings_contain(&file->samples->unread_measures, needs.measure))
		return NULL;
	return query_run(&options, &needs, context->code, &file->trace);
}

static struct error *place_by_file_time(struct pushed_file *file)
{
	uint64_t last = MAX(file->samples->summary.last_steady,
			    file->trace ? file->trace->summary.last_steady : 0);
	struct stat status;

	if (stat(file->path, &status) < 0)
		return error_errno("Can't read %s", file->path);
	file->offset =
		((uint64_t)status.st_mtime * NS_PER_S / BUCKET_LENGTH - last / BUCKET_LENGTH) *
		BUCKET_LENGTH;
	VECTOR_PUSH(
		&file->warnings,
		xasprintf("%s does not know the time of day, so it is taken to end in the minute "
			  "in which it was last written.",
			  file->path));
	return NULL;
}

struct error *pushed_file_read(struct push_context *context, const struct source_file *source,
			       struct pushed_file *ret)
{
	/* With a slash, it is no session's name. */
	AUTO_FREE char *path =
		xasprintf("%s%s", strchr(source->path, '/') ? "" : "./", source->path);
	struct source_file ranged = {.path = path, .range = source->range};
	AUTO_CLEAR(planned_file_clear) struct planned_file planned = {0};
	AUTO_CLEAR(strings_clear) struct strings sources = {0};

	ret->path = source->path;
	TRY(describe(&ranged, &planned));
	if (!reaches_into(&planned, &source->range))
		return NULL;
	take_header(context, &planned, ret);
	strings_add(&sources, path);
	if (planned.session)
		add_predecessor(context, &planned, ret, &sources);

	bool has_waits = file_has_waits(perfdata_reader_info(planned.reader));
	struct error *error = read_profiles(context, &sources, has_waits, ret);

	/* The file before it may just have been pruned. */
	if (error && !ret->samples && access(*VECTOR_LAST(&sources), F_OK) < 0 &&
	    sources.count > 1) {
		error_free(error);
		free(sources.items[--sources.count]);
		error = read_profiles(context, &sources, has_waits, ret);
	}
	TRY(error);

	const struct recording_summary *summary = &ret->samples->summary;

	for (size_t i = 0; i < summary->damage_warnings; i++)
		strings_add(&ret->warnings, summary->warnings.items[i]);
	return summary->knows_wall_clock ? NULL : place_by_file_time(ret);
}
