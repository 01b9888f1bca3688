/* The samples of all files, merged by time and filtered. A file is open only while it is due. */
#include "client/recording/stack_maker.h"

#include <stdio.h>

struct sample_merge {
	VECTOR(struct open_file *) active;
	size_t next_planned;

	struct recorded_sample sample;
	struct address_chain chain;
	char unnamed[TASK_NAME_SIZE];
	bool wanted;	       /* by the filters on time and task */
	struct cursor members; /* the counters that the sample has still to stand for */
	uint64_t read_format;
};

void sample_merge_free(struct sample_merge *merge)
{
	if (!merge)
		return;
	VECTOR_EACH(open, &merge->active)
		recording_file_close(&(*open)->file);
	VECTOR_CLEAR(&merge->active);
	free(merge);
}

/* Takes in whatever precedes the file's next sample. NULL at its end. */
static const struct perfdata_record *peek_sample(struct open_file *open)
{
	const struct perfdata_record *record;

	while ((record = recording_file_peek(&open->file)) &&
	       record->header->type != PERF_RECORD_SAMPLE)
		recording_file_next(&open->file);
	return record;
}

/* The open file with the earliest sample. Closes those that have none. */
static struct open_file *find_earliest(struct recording *recording, uint64_t *ret_time)
{
	struct sample_merge *merge = recording->merge;
	struct open_file *earliest = NULL;

	for (size_t i = 0; i < merge->active.count;) {
		struct open_file *open = merge->active.items[i];
		const struct perfdata_record *record = peek_sample(open);

		if (!record) {
			recording_file_close(&open->file);
			VECTOR_SWAP_REMOVE(&merge->active, i);
			continue;
		}

		uint64_t time = recording->all_know_wall_clock
					? recording_file_wall(&open->file, record->time)
					: record->time;

		if (!earliest || time < *ret_time) {
			earliest = open;
			*ret_time = time;
		}
		i++;
	}
	return earliest;
}

/* *ret is NULL when every file has been read. */
static struct error *find_due_file(struct recording *recording, struct open_file **ret)
{
	struct sample_merge *merge = recording->merge;

	for (uint64_t time = 0;;) {
		*ret = find_earliest(recording, &time);
		if (merge->next_planned == recording->plan.count)
			return NULL;

		const struct planned_file *planned = &recording->plan.items[merge->next_planned];
		struct recording_file *file;

		if (*ret && planned_file_start(recording, planned) > time)
			return NULL;

		struct error *error = recording_file_open(recording, merge->next_planned++, &file);

		if (error && planned->source->named)
			return error;
		if (error) /* a session may have pruned it since it was listed */
			recording_warn(recording, error);
		else
			VECTOR_PUSH(&merge->active, (struct open_file *)file);
	}
}

static void name_thread(struct sample_merge *merge)
{
	struct recorded_sample *sample = &merge->sample;

	sample->comm = sample->thread->name;
	if (*sample->comm)
		return;
	(void)snprintf(merge->unnamed, sizeof(merge->unnamed), ":%d", sample->thread->tid);
	sample->comm = merge->unnamed;
}

/* Makes the file's next record the present sample. False if it is malformed. */
static bool load_sample(struct recording *recording, struct open_file *open)
{
	struct sample_merge *merge = recording->merge;
	struct recorded_sample *sample = &merge->sample;
	const struct record_origin *origin = &sample->data.origin;
	const struct perfdata_record *record = recording_file_next(&open->file);

	if (!sample_parse(&record->event->attr, record->header, &sample->data)) {
		perfdata_reader_reject(open->file.reader, record);
		return false;
	}
	sample->file = &open->file;
	sample->event = recording_file_event(&open->file, record->event);
	sample->attr = &record->event->attr;
	sample->thread = task_table_thread(open->file.tasks, origin->pid, origin->tid);
	sample->wall = origin->time ? recording_file_wall(&open->file, origin->time) : 0;
	name_thread(merge);
	merge->chain = stack_maker_chain(recording->stacks, sample);
	open->losses.truncated += merge->chain.truncated && !open_file_repeats(open, origin->time);
	merge->wanted = recording_file_takes_time(&open->file, origin->time) &&
			reading_options_take_task(recording->options, sample->thread, origin->cpu);
	return true;
}

/* With leader sampling, a sample holds the value of each counter in its group. */
static bool begin_members(struct sample_merge *merge)
{
	uint64_t format = merge->sample.attr->read_format;

	if (!(merge->sample.attr->sample_type & PERF_SAMPLE_READ) || !(format & PERF_FORMAT_ID))
		return false;
	merge->read_format = format;
	merge->members = merge->sample.data.read_values;
	if (format & PERF_FORMAT_GROUP)
		cursor_array(&merge->members,
			     1U + !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
				     !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING),
			     sizeof(uint64_t));
	return true;
}

/* Makes the sample stand for its next counter, as perf does. False if that has not grown. */
static bool load_member(struct sample_merge *merge)
{
	struct recorded_sample *sample = &merge->sample;
	struct open_file *open = (struct open_file *)sample->file;
	uint64_t format = merge->read_format, value = cursor_u64(&merge->members);

	if (!(format & PERF_FORMAT_GROUP))
		cursor_array(&merge->members,
			     0U + !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
				     !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING),
			     sizeof(uint64_t));

	uint64_t id = cursor_u64(&merge->members);
	const struct perfdata_event *event =
		flat_map_get_pointer(&open->file.info->events_by_id, id);

	if (format & PERF_FORMAT_LOST)
		cursor_u64(&merge->members);
	if (!event || merge->members.failed || value == UINT64_MAX)
		return false;

	/* An inherited counter keeps its id, and counts for each thread apart. */
	uint64_t key = sample->attr->inherit ? hash_u64(id) + (uint32_t)sample->thread->tid : id;
	uint64_t last = (flat_map_get(&open->counter_values, key) ?: 1) - 1;

	flat_map_put(&open->counter_values, key, value + 1);
	sample->data.period = value >= last ? value - last : value;
	sample->event = recording_file_event(&open->file, event);
	return sample->data.period != 0;
}

static void count_sample(struct recording_summary *summary, const struct recorded_sample *sample)
{
	struct recorded_event *event = summary->events.items[sample->event->index];
	uint64_t time = sample->data.origin.time;

	event->samples++;
	event->period += sample->data.period;
	if (!summary->samples++) {
		summary->first_time = time;
		summary->first_wall = sample->wall;
	}
	summary->first_time = MIN(summary->first_time, time);
	summary->first_wall = MIN(summary->first_wall, sample->wall);
	summary->last_time = MAX(summary->last_time, time);
	summary->last_wall = summary->first_wall ? MAX(summary->last_wall, sample->wall) : 0;
}

struct error *recording_next(struct recording *recording, const struct recorded_sample **ret)
{
	if (!recording->merge) {
		recording->merge = NEW(struct sample_merge);
		recording_begin_progress(recording);
	}

	struct sample_merge *merge = recording->merge;

	for (*ret = NULL;;) {
		struct open_file *open;

		if (merge->members.left) {
			if (!load_member(merge))
				continue;
		} else {
			TRY(find_due_file(recording, &open));
			if (!open)
				break;
			if (!load_sample(recording, open) || begin_members(merge))
				continue;
		}
		if (merge->wanted && merge->sample.event->selected) {
			count_sample(&recording->summary, &merge->sample);
			*ret = &merge->sample;
			return NULL;
		}
		recording->samples_filtered_out++;
	}
	recording_end_progress(recording);
	return NULL;
}

static const struct stack *locate_frames(struct recording *recording, size_t depth)
{
	struct sample_merge *merge = recording->merge;

	return stack_maker_locate(recording->stacks, &merge->sample, &merge->chain, depth);
}

const struct stack *recording_stack(struct recording *recording)
{
	return locate_frames(recording, SIZE_MAX);
}

uint64_t recording_stack_hash(const struct recording *recording)
{
	return stack_maker_hash(&recording->merge->sample, &recording->merge->chain);
}

const struct stack *recording_leaf(struct recording *recording)
{
	return locate_frames(recording, 1);
}

const struct location *recording_kernel_location(struct recording *recording, uint64_t address)
{
	return stack_maker_locate_kernel(recording->stacks, &recording->merge->sample, address);
}
