/* Which files of the sources are read, and in what order. It looks at their headers alone. */
#include "client/recording/state.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <unistd.h>

struct error *source_open(const struct source_file *source, struct perfdata_reader **ret)
{
	AUTO_FREE char *path = source_present_path(source);

	if (path)
		return perfdata_reader_open(path, ret);

	int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return error_errno("Can't read standard input");
	return perfdata_reader_open_fd(fd, STANDARD_INPUT_NAME, ret);
}

static uint64_t wall_time(const struct perfdata_info *info, const struct notes *notes,
			  uint64_t time)
{
	if (notes->clocks.count)
		return notes_wall_time(notes, time);
	return info->clock.wall ? info->clock.wall + (time - info->clock.time) : 0;
}

static struct time_range find_span(const struct perfdata_info *info, const struct notes *notes)
{
	struct time_range span = {0};

	/* AUX data reaches beyond the samples. */
	if (!info->aux_type && info->last_sample_time)
		span = (struct time_range){
			.since = wall_time(info, notes, info->first_sample_time),
			.until = wall_time(info, notes, info->last_sample_time),
			.first = info->first_sample_time,
			.last = info->last_sample_time,
		};
	if (notes->start) {
		span.since = MIN(span.since ?: UINT64_MAX, notes->start);
		span.until = MAX(span.until, notes->end);
	}
	return span;
}

static bool overlaps(struct time_range a, struct time_range b)
{
	struct time_range both = time_range_intersect(a, b);

	return (!both.until || both.since <= both.until) && (!both.last || both.first <= both.last);
}

static void widen(struct time_range *whole, struct time_range part)
{
	whole->since = MIN(whole->since ?: part.since, part.since ?: whole->since);
	whole->until = MAX(whole->until, part.until);
	whole->first = MIN(whole->first ?: part.first, part.first ?: whole->first);
	whole->last = MAX(whole->last, part.last);
}

static struct error *plan_file(struct recording *recording, const struct source_file *source)
{
	AUTO(perfdata_reader_close) struct perfdata_reader *reader = NULL;
	AUTO_CLEAR(notes_clear) struct notes notes = {0};

	TRY(source_open(source, &reader));

	const struct perfdata_info *info = perfdata_reader_info(reader);

	/* Damaged notes are reported when the file is read. */
	if (info->notes.size)
		error_free(notes_decode(info->notes.data, info->notes.size, &notes));

	struct planned_file planned = {.source = source, .span = find_span(info, &notes)};
	bool knows_wall_clock = info->clock.wall || notes.clocks.count;
	uint64_t done;

	if (time_range_needs_wall_clock(&source->range) && !knows_wall_clock)
		return error_hint(
			error_new(ERROR_FAILED, "%s does not know the time of day.",
				  source->path ?: STANDARD_INPUT_NAME),
			"Give the range in seconds, as script prints them, or record with "
			"tracectl or 'perf record -k monotonic'.");
	VECTOR_EACH(event, &info->events)
		recording_event(recording, info, *event);
	if (!overlaps(planned.span, source->range)) {
		if (source->named)
			widen(&recording->passed_over, planned.span);
		return NULL;
	}
	if (info->aux_type && recording->aux_type != AUXTRACE_INTEL_PT)
		recording->aux_type = info->aux_type;
	if (notes.snapshot && notes.clocks.count) {
		memcpy(planned.snapshot_of, notes.session, sizeof(notes.session));
		planned.snapshot_end = planned.span.last ?: VECTOR_LAST(&notes.clocks)->time;
	}
	recording->all_know_wall_clock &= knows_wall_clock;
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

static size_t directory_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (size_t)(slash - path) : 0;
}

static bool is_from_same_ring(const struct planned_file *a, const struct planned_file *b)
{
	const char *path_a = a->source->path ?: "", *path_b = b->source->path ?: "";

	return text_equal(a->snapshot_of, b->snapshot_of) &&
	       directory_length(path_a) == directory_length(path_b) &&
	       memcmp(path_a, path_b, directory_length(path_a)) == 0 &&
	       memcmp(&a->source->range, &b->source->range, sizeof(a->source->range)) == 0;
}

/* `first` is the start of the plan, which is sorted. */
static void find_repeats(const struct planned_file *first, struct planned_file *snapshot)
{
	for (const struct planned_file *earlier = snapshot; earlier > first;) {
		if (!is_from_same_ring(--earlier, snapshot))
			continue;
		if (earlier->span.until >= snapshot->span.since)
			snapshot->repeated_until =
				MAX(earlier->snapshot_end, earlier->repeated_until);
		return;
	}
}

/* One bad file among a directory's or a session's costs only itself. */
struct error *recording_plan(struct recording *recording)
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
	VECTOR_EACH(planned, &recording->plan)
		if (*planned->snapshot_of)
			find_repeats(recording->plan.items, planned);
	return NULL;
}
