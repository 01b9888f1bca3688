#include "client/recording/sample_merge.h"

#include "client/recording/branch_stack.h"

#include <stdio.h>

struct due_file {
	struct recording_file *file;
	uint64_t time; /* of its next sample, on the clock that all files share */
};

struct sample_merge {
	struct file_context *context;
	enum sample_order order;
	struct sample_filter filter;
	VECTOR(struct due_file) heap; /* the earliest first, which has given the last sample */
	size_t next_planned;

	struct recorded_sample sample;
	char unnamed[TASK_NAME_SIZE];
	struct cursor members; /* the counters that the sample has still to stand for */
	uint64_t read_format;
	struct cursor branches; /* likewise, with the option */
};

struct sample_merge *sample_merge_new(struct file_context *context, enum sample_order order,
				      struct sample_filter filter)
{
	struct sample_merge *merge = NEW(struct sample_merge);

	*merge = (struct sample_merge){.context = context, .order = order, .filter = filter};
	return merge;
}

void sample_merge_free(struct sample_merge *merge)
{
	VECTOR_EACH(due, &merge->heap)
		recording_file_close(due->file);
	VECTOR_CLEAR(&merge->heap);
	free(merge);
}

static bool is_before(const struct due_file *a, const struct due_file *b)
{
	return a->time != b->time ? a->time < b->time : a->file->index < b->file->index;
}

/* Moves the file at that place of the heap up or down to where it belongs. */
static void settle(struct sample_merge *merge, size_t at)
{
	struct due_file *heap = merge->heap.items, moved = heap[at];

	for (; at && is_before(&moved, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		child += child + 1 < merge->heap.count && is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

/* Takes in whatever precedes that file's next sample, and closes it if there is none. */
static void advance(struct sample_merge *merge, size_t at)
{
	struct recording_file *file = merge->heap.items[at].file;
	const struct perfdata_record *record;

	while ((record = recording_file_peek(file)) && record->header->type != PERF_RECORD_SAMPLE)
		recording_file_next(file);
	if (record) {
		merge->heap.items[at].time = recording_file_steady(file, record->time);
	} else {
		recording_file_close(file);
		VECTOR_SWAP_REMOVE(&merge->heap, at);
	}
	if (at < merge->heap.count && merge->heap.count > 1)
		settle(merge, at);
}

/* Leaves the file with the next sample first in the heap, which is empty when all have been read.
 */
static struct error *find_due_file(struct sample_merge *merge)
{
	const struct reading_plan *plan = &merge->context->plan;

	if (merge->heap.count)
		advance(merge, 0);
	while (merge->next_planned < plan->files.count) {
		const struct planned_file *planned = &plan->files.items[merge->next_planned];
		struct recording_file *file;

		if (merge->heap.count && (merge->order == SAMPLES_BY_FILE ||
					  plan_start(plan, planned) > merge->heap.items->time))
			break;

		struct error *error =
			recording_file_open(merge->context, merge->next_planned++, &file);

		if (error && planned->source->named)
			return error;
		if (error) { /* a session may have pruned it since it was listed */
			summary_warn(&merge->context->summary, error);
			continue;
		}
		VECTOR_PUSH(&merge->heap, (struct due_file){.file = file});
		advance(merge, merge->heap.count - 1);
	}
	return NULL;
}

static void set_event(struct recorded_sample *sample, const struct perfdata_event *event)
{
	const struct file_event *known = recording_file_event(sample->file, event);

	sample->event = known->event;
	sample->measures_cpu = known->measures_cpu;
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

/* Makes the file's next record the merge's sample. False if it is malformed. */
static bool load_sample(struct sample_merge *merge, struct recording_file *file)
{
	struct recorded_sample *sample = &merge->sample;
	const struct record_origin *origin = &sample->data.origin;
	const struct perfdata_record *record = recording_file_next(file);
	const struct perf_event_attr *attr = &record->event->attr;

	if (!sample_parse(attr, record->header, &sample->data)) {
		perfdata_reader_reject(file->reader, record);
		return false;
	}
	/* The kernel turns a clock's frequency into this fixed period. */
	if (!(attr->sample_type & PERF_SAMPLE_PERIOD) && attr->freq && attr->sample_freq &&
	    event_is_clock(attr))
		sample->data.period = NS_PER_S / attr->sample_freq;
	sample->file = file;
	sample->attr = attr;
	sample->operation = samples_tell_operations(attr) ? operation_of_sample(&sample->data)
							  : (struct operation){0};
	set_event(sample, record->event);
	sample->thread = task_table_thread(file->tasks, origin->pid, origin->tid);
	sample->wall = origin->time ? recording_file_wall(file, origin->time) : 0;
	sample->steady = origin->time ? merge->heap.items->time : 0;
	name_thread(merge);
	sample->input = (struct stack_input){
		.sample = &sample->data,
		.attr = attr,
		.process = sample->thread->process,
		.kernel = task_table_kernel(file->tasks),
		.architecture = file->info->arch,
		.choice = {merge->context->options->frames, merge->context->options->no_inline},
		.marks_cuts = file->info->notes.size,
	};
	sample->chain = chain_find(merge->context->code->chains, &sample->input);
	file->losses.truncated +=
		sample->chain.truncated && !recording_file_repeats(file, origin->time);
	return true;
}

static bool begin_branches(struct sample_merge *merge)
{
	if (!merge->context->options->branches)
		return false;
	if (has_branch_stack(merge->sample.attr))
		merge->branches = merge->sample.data.branches;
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
	struct recording_file *file = sample->file;
	uint64_t format = merge->read_format, value = cursor_u64(&merge->members);

	if (!(format & PERF_FORMAT_GROUP))
		cursor_array(&merge->members,
			     0U + !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
				     !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING),
			     sizeof(uint64_t));

	uint64_t id = cursor_u64(&merge->members);
	const struct perfdata_event *event = flat_map_get_pointer(&file->info->events_by_id, id);

	if (format & PERF_FORMAT_LOST)
		cursor_u64(&merge->members);
	if (!event || merge->members.failed || value == UINT64_MAX)
		return false;

	/* An inherited counter keeps its id, and counts for each thread apart. */
	uint64_t key = sample->attr->inherit ? hash_u64(id) + (uint32_t)sample->thread->tid : id;
	uint64_t last = (flat_map_get(&file->counter_values, key) ?: 1) - 1;

	flat_map_put(&file->counter_values, key, value + 1);
	sample->data.period = value >= last ? value - last : value;
	set_event(sample, event);
	return sample->data.period != 0;
}

static bool takes_time(struct recorded_sample *sample)
{
	const struct planned_file *planned = sample->file->planned;

	sample->wait.state = WAIT_UNKNOWN;
	if (!event_is_wait(sample->event->name, sample->attr))
		return recording_file_takes_time(sample->file, sample->data.origin.time);
	/* A snapshot's oldest waits began among records that the ring has dropped. */
	return recorded_wait_clip(&sample->wait, &sample->data, &planned->fresh,
				  planned->snapshot ? planned->span.from : 0);
}

static bool passes(struct sample_merge *merge)
{
	const struct recorded_sample *sample = &merge->sample;
	const struct record_origin *origin = &sample->data.origin;
	struct recording_summary *summary = &merge->context->summary;

	if (!takes_time(&merge->sample)) {
		summary->out_of_range++;
		return false;
	}
	if (sample->event->selected && planned_file_takes_tid(sample->file->planned, origin->tid) &&
	    reading_options_take_task(merge->context->options, sample->thread, origin->cpu) &&
	    (!merge->filter.takes || merge->filter.takes(merge->filter.context, sample)))
		return true;
	summary->filtered_out++;
	return false;
}

static void add_time(struct recording_summary *summary, const struct recording_file *file,
		     uint64_t time)
{
	summary_add_time(summary, time, recording_file_wall(file, time),
			 recording_file_steady(file, time));
}

static void count_sample(struct recording_summary *summary, const struct recorded_sample *sample)
{
	struct recorded_event *event = summary->events.items[sample->event->index];

	event->samples++;
	event->weightless += !sample->data.period;
	event->period += sample->data.period;
	if (sample->wait.state) {
		add_time(summary, sample->file, sample->wait.span.from);
		add_time(summary, sample->file, sample->wait.span.to);
	} else {
		summary_add_time(summary, sample->data.origin.time, sample->wall, sample->steady);
	}
	summary->samples++;
}

struct error *sample_merge_next(struct sample_merge *merge, const struct recorded_sample **ret)
{
	for (*ret = NULL;;) {
		if (merge->members.left) {
			if (!load_member(merge))
				continue;
		} else if (merge->branches.left) {
			if (!branch_stack_take(&merge->branches, &merge->sample))
				continue;
		} else {
			TRY(find_due_file(merge));
			if (!merge->heap.count)
				return NULL;
			if (!load_sample(merge, merge->heap.items->file) || begin_branches(merge) ||
			    begin_members(merge))
				continue;
		}
		if (passes(merge)) {
			if (!merge->sample.wait.state || !merge->context->options->waits_aside)
				count_sample(&merge->context->summary, &merge->sample);
			*ret = &merge->sample;
			return NULL;
		}
	}
}
