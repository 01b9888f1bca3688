#include "client/recording/state.h"
#include "client/terminal/progress.h"
#include "common/base/text.h"
#include "common/unwind/unwinder.h"

#include <inttypes.h>
#include <time.h>

#define RECORDS_BETWEEN_PROGRESS 1024
#define LOST_BY_BPF_FILTER (1 << 15)

static struct open_file *open_file_of(struct recording_file *file)
{
	return (struct open_file *)file;
}

/* The pair for a wall-clock time: the last one that is not after it. */
static struct clock_pair pair_for_wall(const struct open_file *open, uint64_t wall)
{
	struct clock_pair found = open->file.clock;

	VECTOR_EACH(pair, &open->notes.clocks)
		if (pair->wall <= wall)
			found = *pair;
	return found;
}

static uint64_t time_of_wall(const struct open_file *open, uint64_t wall)
{
	struct clock_pair pair = pair_for_wall(open, wall);

	if (wall < pair.wall)
		return pair.time - MIN(pair.wall - wall, pair.time);
	return pair.time + MIN(wall - pair.wall, UINT64_MAX - pair.time);
}

static void select_times(struct open_file *open, const struct time_range *range)
{
	struct recording_file *file = &open->file;

	file->since = MAX(range->first, range->since ? time_of_wall(open, range->since) : 0);
	file->range_since = file->since;
	if (open->plan->repeated_until)
		file->since = MAX(file->since, open->plan->repeated_until + 1);
	file->until = MIN(range->last ?: UINT64_MAX,
			  range->until ? time_of_wall(open, range->until) : UINT64_MAX);
	file->filtered = time_range_needs_wall_clock(range) || range->first || range->last ||
			 reading_options_filter(open->recording->options);
}

static bool is_known_gap(const struct recording_summary *summary, const struct gap_note *gap)
{
	VECTOR_EACH(known, &summary->gaps)
		if (known->start == gap->start && known->end == gap->end)
			return true;
	return false;
}

static void read_notes(struct open_file *open)
{
	const struct perfdata_info *info = open->file.info;
	struct recording_summary *summary = &open->recording->summary;
	struct error *error =
		info->notes.size ? notes_decode(info->notes.data, info->notes.size, &open->notes)
				 : NULL;

	if (error)
		recording_warn(open->recording, error_context(error, "%s", open->file.name));
	open->file.clock = open->notes.clocks.count ? open->notes.clocks.items[0] : info->clock;
	open->file.follows_break =
		open->notes.snapshot
			? !open->plan->repeated_until
			: open->notes.sequence &&
				  open->notes.sequence != open->recording->last_sequence + 1;
	open->recording->last_sequence = open->notes.sequence;
	VECTOR_EACH(gap, &open->notes.gaps)
		if (!open->plan->repeated_until || !is_known_gap(summary, gap))
			VECTOR_PUSH(&summary->gaps, (struct recorded_gap){xstrdup(gap->cause),
									  gap->start, gap->end});
	if (*open->notes.trigger.text) {
		open->file.trigger = &open->notes.trigger;
		VECTOR_PUSH(&summary->triggers, open->notes.trigger);
	}
}

static void tell_origin(struct open_file *open)
{
	const struct perfdata_info *info = open->file.info;
	const struct perf_event_attr *attr = &info->events.items[0]->attr;
	AUTO_FREE struct build_id *ids = xcalloc(info->binaries.count + 1, sizeof(*ids));

	for (size_t i = 0; i < info->binaries.count; i++)
		ids[i] = info->binaries.items[i].id;
	symbols_add_origin(
		open->recording->symbols,
		&(struct symbol_origin){
			.store = open->store,
			.kcore_directory = open->kcore_directory,
			.kernel_release = info->os_release,
			.binaries = ids,
			.binary_count = info->binaries.count,
			.monotonic = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC,
			.conversion = info->conversion,
			.clocks = open->file.clock,
			.later_clocks = open->notes.clocks.items,
			.later_clock_count = open->notes.clocks.count,
		});
}

struct error *recording_file_open(struct recording *recording, size_t index,
				  struct recording_file **ret)
{
	struct planned_file *planned = &recording->plan.items[index];
	struct perfdata_reader *reader = MOVE(planned->reader);

	if (!reader)
		TRY(source_open(planned->source, &reader));

	struct open_file *open = NEW(struct open_file);

	open->recording = recording;
	open->plan = planned;
	open->store = source_find_store(planned->source);
	open->kcore_directory = source_find_kcore(planned->source);
	open->file = (struct recording_file){
		.index = index,
		.name = planned->source->path ?: STANDARD_INPUT_NAME,
		.reader = reader,
		.info = perfdata_reader_info(reader),
		.tasks = task_table_new(recording->modules),
		.kcore_directory = open->kcore_directory,
	};
	read_notes(open);
	select_times(open, &planned->source->range);
	tell_origin(open);
	recording->summary.files++;
	*ret = &open->file;
	return NULL;
}

/* perf's LOST records count samples and sideband alike, and it may repeat them at the end. */
static void add_losses(const struct open_file *open, struct recording_summary *summary)
{
	const struct file_losses *losses = &open->losses;
	bool repeats = open->plan->repeated_until;

	if (open->file.info->notes.size) {
		summary->lost += losses->samples + losses->samples_in_total;
		summary->lost_sideband += losses->records;
	} else {
		summary->lost += losses->samples + MAX(losses->records, losses->samples_in_total);
	}
	summary->aux_lost += MAX(losses->aux, repeats ? 0 : open->notes.aux_lost);
	summary->truncated += MAX(losses->truncated, repeats ? 0 : open->notes.truncated);
}

static void add_warnings(const struct open_file *open, struct strings *warnings)
{
	const struct recording_file *file = &open->file;

	VECTOR_EACH(warning, perfdata_reader_warnings(file->reader))
		if (!source_is_growing(open->plan->source) || !strstr(*warning, "cut short"))
			strings_add(warnings, *warning);
	if (file->info->unfinished && !source_is_growing(open->plan->source))
		VECTOR_PUSH(warnings,
			    xasprintf("%s was not closed by its recorder, and ends at offset "
				      "%" PRIu64 ".",
				      file->name, file->info->size));
}

static void report_progress(struct open_file *open)
{
	uint64_t done, total;

	if (!open->recording->progress)
		return;
	perfdata_reader_progress(open->file.reader, &done, &total);
	progress_advance(open->recording->progress, done - open->bytes_reported);
	open->bytes_reported = done;
}

void recording_file_close(struct recording_file *file)
{
	struct open_file *open = open_file_of(file);

	report_progress(open);
	add_losses(open, &open->recording->summary);
	add_warnings(open, &open->recording->warnings);
	binary_index_clear(&open->binaries);
	if (open->unwinder)
		unwinder_free(open->unwinder);
	task_table_free(file->tasks);
	perfdata_reader_close(file->reader);
	flat_map_clear(&open->counter_values);
	VECTOR_CLEAR(&open->events);
	notes_clear(&open->notes);
	free(open->store);
	free(open->kcore_directory);
	free(open);
}

const struct recorded_event *recording_file_event(struct recording_file *file,
						  const struct perfdata_event *event)
{
	struct open_file *open = open_file_of(file);

	while (open->events.count <= event->index)
		VECTOR_PUSH(&open->events, NULL);
	if (!open->events.items[event->index])
		open->events.items[event->index] =
			recording_event(open->recording, open->file.info, event);
	return open->events.items[event->index];
}

static bool apply_mapping(struct open_file *open, const struct perfdata_record *record)
{
	struct mmap_record mmap;

	if (!mmap_record_parse(record->header, &mmap))
		return false;
	binary_index_complete(&open->binaries, open->file.info, &mmap);

	const struct module *module = task_table_map(open->file.tasks, &mmap, record->time);

	if (module)
		symbols_add_mapping(open->recording->symbols, &mmap, module, record->time);
	return true;
}

/* False for a malformed record. Any other than one about loss is left alone. */
static bool count_loss(struct file_losses *losses, const struct perfdata_record *record)
{
	struct cursor body = record_body(record->header);

	switch (record->header->type) {
	case PERF_RECORD_LOST:
		cursor_u64(&body); /* the event's id */
		losses->records += cursor_u64(&body);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		if (!(record->header->misc & LOST_BY_BPF_FILTER))
			*(record->time ? &losses->samples : &losses->samples_in_total) +=
				cursor_u64(&body);
		break;
	case PERF_RECORD_AUX:
		cursor_array(&body, 2, sizeof(uint64_t)); /* the offset and the size */
		losses->aux += (cursor_u64(&body) & PERF_AUX_FLAG_TRUNCATED) != 0;
		break;
	default:
		break;
	}
	return !body.failed;
}

static bool apply_record(struct open_file *open, const struct perfdata_record *record)
{
	switch (record->header->type) {
	case PERF_RECORD_SAMPLE:
		return true;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mapping(open, record);
	case PERF_RECORD_FORK:
	case PERF_RECORD_COMM:
		symbols_add_task(open->recording->symbols, record->header, record->time);
		return task_table_apply(open->file.tasks, record->header, record->time);
	case PERF_RECORD_KSYMBOL:
		open->recording->code_changes++;
		return symbols_add_ksymbol(open->recording->symbols, record->header, record->time);
	default:
		return (open_file_repeats(open, record->time) ||
			count_loss(&open->losses, record)) &&
		       task_table_apply(open->file.tasks, record->header, record->time);
	}
}

/* The wall clock can be set, or run on through a suspend, while a file is being written. */
static void follow_clock(struct open_file *open, uint64_t time)
{
	for (; open->next_clock < open->notes.clocks.count &&
	       open->notes.clocks.items[open->next_clock].time <= time;
	     open->next_clock++)
		open->file.clock = open->notes.clocks.items[open->next_clock];
}

const struct perfdata_record *recording_file_peek(struct recording_file *file)
{
	struct open_file *open = open_file_of(file);

	if (!open->peeked && !open->ended) {
		open->peeked = perfdata_reader_next(file->reader);
		open->ended = !open->peeked;
	}
	return open->peeked;
}

const struct perfdata_record *recording_file_next(struct recording_file *file)
{
	struct open_file *open = open_file_of(file);
	const struct perfdata_record *record = recording_file_peek(file);

	if (!record)
		return NULL;
	open->peeked = NULL;
	if (++open->records_read % RECORDS_BETWEEN_PROGRESS == 0)
		report_progress(open);
	follow_clock(open, record->time);
	if (!apply_record(open, record))
		perfdata_reader_reject(file->reader, record);
	return record;
}

const struct perfdata_record *recording_file_next_stored(struct recording_file *file)
{
	struct open_file *open = open_file_of(file);
	const struct perfdata_record *record = perfdata_reader_next_stored(file->reader);

	if (++open->records_read % RECORDS_BETWEEN_PROGRESS == 0)
		report_progress(open);
	if (record && !count_loss(&open->losses, record))
		perfdata_reader_reject(file->reader, record);
	return record;
}
