#include "client/recording/sample_loader.h"

#include "client/recording/branch_stack.h"

#include <stdio.h>

static void set_event(struct recorded_sample *sample, const struct perfdata_event *event)
{
	const struct file_event *known = recording_file_event(sample->file, event);

	sample->event = known->event;
	sample->measures_cpu = known->measures_cpu;
}

void sample_loader_identify(struct sample_loader *loader, const struct perfdata_event *event,
			    struct thread *thread)
{
	struct recorded_sample *sample = &loader->sample;

	set_event(sample, event);
	sample->attr = &event->attr;
	sample->thread = thread;
	sample->comm = thread->name;
	if (*sample->comm)
		return;
	(void)snprintf(loader->unnamed, sizeof(loader->unnamed), ":%d", thread->tid);
	sample->comm = loader->unnamed;
}

bool sample_loader_parse(struct sample_loader *loader, struct recording_file *file,
			 const struct perfdata_record *record)
{
	struct recorded_sample *sample = &loader->sample;
	const struct record_origin *origin = &sample->data.origin;
	const struct perf_event_attr *attr = &record->event->attr;
	const struct reading_options *options = file->context->options;

	if (!sample_of_record(record, &sample->data)) {
		perfdata_reader_reject(file->reader, record);
		return false;
	}
	sample->file = file;
	sample->grouped = false;
	sample->depth = SIZE_MAX;
	sample->stack = NULL;
	sample->stack_meaning = 0;
	sample->operation = file->operation		    ? *file->operation
			    : samples_tell_operations(attr) ? operation_of_sample(&sample->data)
							    : (struct operation){0};
	sample_loader_identify(loader, record->event,
			       task_table_thread(file->tasks, origin->pid, origin->tid));
	sample->wall = origin->time ? recording_file_wall(file, origin->time) : 0;
	sample->steady = origin->time ? recording_file_steady(file, record->time) : 0;
	sample->input = (struct stack_input){
		.sample = &sample->data,
		.attr = attr,
		.process = sample->thread->process,
		.kernel = task_table_kernel(file->tasks),
		.architecture = file->info->arch,
		.choice = {options->frames, options->no_inline},
		.marks_cuts = file->info->notes.size,
	};
	sample->chain = chain_find(file->context->code->chains, &sample->input);
	return true;
}

static uint64_t count_of(const struct recorded_sample *sample)
{
	return sample->grouped ? sample->tally.count : 1;
}

void sample_count_truncation(const struct recorded_sample *sample)
{
	if (sample->chain.truncated &&
	    !recording_file_repeats(sample->file, sample->data.origin.time))
		sample->file->losses.truncated += count_of(sample);
}

static bool begin_branches(struct sample_loader *loader)
{
	if (!loader->sample.file->context->options->branches)
		return false;
	if (has_branch_stack(loader->sample.attr))
		loader->branches = loader->sample.data.branches;
	return true;
}

/* With leader sampling, a sample holds the value of each counter in its group. */
static bool begin_members(struct sample_loader *loader)
{
	uint64_t format = loader->sample.attr->read_format;

	if (!(loader->sample.attr->sample_type & PERF_SAMPLE_READ) || !(format & PERF_FORMAT_ID))
		return false;
	loader->read_format = format;
	loader->members = loader->sample.data.read_values;
	if (format & PERF_FORMAT_GROUP)
		cursor_array(&loader->members,
			     1U + !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
				     !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING),
			     sizeof(uint64_t));
	return true;
}

/* Makes the sample stand for its next counter, as perf does. False if that has not grown. */
static bool load_member(struct sample_loader *loader)
{
	struct recorded_sample *sample = &loader->sample;
	struct recording_file *file = sample->file;
	uint64_t format = loader->read_format, value = cursor_u64(&loader->members);

	if (!(format & PERF_FORMAT_GROUP))
		cursor_array(&loader->members,
			     0U + !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
				     !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING),
			     sizeof(uint64_t));

	uint64_t id = cursor_u64(&loader->members);
	const struct perfdata_event *event = flat_map_get_pointer(&file->info->events_by_id, id);

	if (format & PERF_FORMAT_LOST)
		cursor_u64(&loader->members);
	if (!event || loader->members.failed || value == UINT64_MAX)
		return false;

	/* An inherited counter keeps its id, and counts for each thread apart. */
	uint64_t key = sample->attr->inherit ? hash_u64(id) + (uint32_t)sample->thread->tid : id;
	uint64_t last = (flat_map_get(&file->counter_values, key) ?: 1) - 1;

	flat_map_put(&file->counter_values, key, value + 1);
	sample->data.period = value >= last ? value - last : value;
	set_event(sample, event);
	return sample->data.period != 0;
}

bool sample_clip_to_range(struct recorded_sample *sample)
{
	return planned_file_clip(sample->file->planned, sample->event->name, sample->attr,
				 &sample->data, &sample->wait);
}

bool sample_is_selected(const struct recorded_sample *sample)
{
	const struct record_origin *origin = &sample->data.origin;

	return sample->event->selected &&
	       planned_file_takes_tid(sample->file->planned, origin->tid) &&
	       reading_options_take_task(sample->file->context->options, sample->thread,
					 origin->cpu);
}

static void add_time(struct recording_summary *summary, const struct recording_file *file,
		     uint64_t time)
{
	summary_add_time(summary, time, time ? recording_file_wall(file, time) : 0,
			 time ? recording_file_steady(file, time) : 0);
}

static void count_sample(struct recording_summary *summary, const struct recorded_sample *sample)
{
	struct recorded_event *event = summary->events.items[sample->event->index];
	const struct tally *tally = &sample->tally;

	event->samples += tally->count;
	event->weightless += tally->weightless;
	event->period += tally->sum;
	if (sample->grouped || sample->wait.state) {
		add_time(summary, sample->file, tally->from);
		add_time(summary, sample->file, tally->to);
	} else {
		summary_add_time(summary, sample->data.origin.time, sample->wall, sample->steady);
	}
	summary->samples += tally->count;
}

bool sample_loader_admit(struct sample_loader *loader, bool in_range)
{
	struct recorded_sample *sample = &loader->sample;
	struct file_context *context = sample->file->context;

	if (!in_range) {
		context->summary.out_of_range += count_of(sample);
		return false;
	}
	if (!sample_is_selected(sample) ||
	    (loader->filter.takes && !loader->filter.takes(loader->filter.context, sample))) {
		context->summary.filtered_out += count_of(sample);
		return false;
	}
	if (!sample->grouped)
		sample->tally = tally_of_clipped(&sample->data, &sample->wait);
	if (!sample->wait.state || !context->options->waits_aside)
		count_sample(&context->summary, sample);
	return true;
}

void sample_loader_begin(struct sample_loader *loader, struct recording_file *file,
			 const struct perfdata_record *record)
{
	if (!sample_loader_parse(loader, file, record))
		return;
	sample_count_truncation(&loader->sample);
	loader->itself = !begin_branches(loader) && !begin_members(loader);
}

const struct recorded_sample *sample_loader_next(struct sample_loader *loader)
{
	for (bool loaded;;) {
		if (loader->members.left)
			loaded = load_member(loader);
		else if (loader->branches.left)
			loaded = branch_stack_take(&loader->branches, &loader->sample);
		else if (!(loaded = loader->itself))
			return NULL;
		loader->itself = false;
		if (loaded && sample_loader_admit(loader, sample_clip_to_range(&loader->sample)))
			return &loader->sample;
	}
}
