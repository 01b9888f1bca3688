#include "client/recording/spe/spe_samples.h"

#include "client/recording/spe/spe_operation.h"
#include "common/perfdata/compose.h"

/* The first AUXTRACE_INFO has two words, the PMU's type first. Later ones have it third. */
#define FIRST_INFO_SIZE (2 * sizeof(uint64_t))

struct spe_samples {
	struct spe_input input;
	const struct task_table *tasks;
	struct perfdata_event event; /* as the samples are laid out */
	bool knows_data_sources;

	struct flat_map buffers; /* by CPU or by thread */
	bool per_cpu, listed;	 /* its buffers are not looked for until they are needed */
	VECTOR(struct spe_buffer *) queue; /* those with records left, the soonest due last */
	struct flat_map running;	   /* by CPU: its thread's id, plus 1 */

	struct spe_buffer *source; /* of `sample`; NULL until one has been made */
	struct spe_sample sample;
	struct {
		struct sample_head head;
		int32_t cpu, reserved;
	} bytes;
};

const struct perfdata_event *spe_event_of(const struct perfdata_info *info)
{
	struct cursor words = cursor_over(info->aux_info.data, info->aux_info.size);

	if (info->aux_type != AUXTRACE_ARM_SPE)
		return NULL;
	if (words.left > FIRST_INFO_SIZE)
		cursor_bytes(&words, FIRST_INFO_SIZE);

	uint64_t type = cursor_u64(&words);

	VECTOR_EACH(event, &info->events)
		if ((*event)->attr.type == type && !words.failed)
			return *event;
	return NULL;
}

struct spe_samples *spe_samples_new(struct spe_input input, const struct task_table *tasks)
{
	const struct perfdata_info *info = perfdata_reader_info(input.reader);
	const struct perfdata_event *event = spe_event_of(info);

	if (!event && info->aux_type == AUXTRACE_ARM_SPE)
		VECTOR_PUSH(&input.summary->warnings,
			    xasprintf("The Arm SPE data of %s was not decoded: it is of none of "
				      "the file's events.",
				      input.name));
	if (!event)
		return NULL;

	struct spe_samples *samples = NEW(struct spe_samples);

	*samples = (struct spe_samples){.input = input,
					.tasks = tasks,
					.event = *event,
					.knows_data_sources = spe_knows_data_sources(info->cpuid)};
	samples->event.attr.sample_type = COMPOSED_SAMPLE_TYPE;
	samples->event.time_word = offsetof(struct sample_head, time) / sizeof(uint64_t);
	return samples;
}

void spe_samples_free(struct spe_samples *samples)
{
	FLAT_MAP_EACH(slot, &samples->buffers) {
		spe_buffer_clear(slot->pointer);
		free(slot->pointer);
	}
	flat_map_clear(&samples->buffers);
	flat_map_clear(&samples->running);
	VECTOR_CLEAR(&samples->queue);
	free(samples);
}

static uint64_t buffer_key(const struct spe_samples *samples, int32_t cpu, int32_t tid)
{
	return (uint32_t)(samples->per_cpu ? cpu : tid);
}

static void enqueue(struct spe_samples *samples, struct spe_buffer *buffer)
{
	const struct spe_entry *entry = spe_buffer_peek(buffer);
	size_t low = 0, high = samples->queue.count;

	if (!entry)
		return;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (spe_buffer_peek(samples->queue.items[middle])->due >= entry->due)
			low = middle + 1;
		else
			high = middle;
	}
	VECTOR_PUSH(&samples->queue, buffer);

	struct spe_buffer **place = &samples->queue.items[low];

	memmove(place + 1, place, (samples->queue.count - 1 - low) * sizeof(buffer));
	*place = buffer;
}

static void dequeue(struct spe_samples *samples, const struct spe_buffer *buffer)
{
	size_t at = --samples->queue.count;

	while (samples->queue.items[at] != buffer)
		at--;
	memmove(&samples->queue.items[at], &samples->queue.items[at + 1],
		(samples->queue.count - at) * sizeof(buffer));
}

static void list_buffers(struct spe_samples *samples)
{
	struct perfdata_aux_chunks chunks = {0};

	perfdata_reader_list_aux(samples->input.reader, &chunks);
	samples->per_cpu = chunks.count && chunks.items[0].cpu >= 0;
	VECTOR_EACH(chunk, &chunks) {
		uint64_t key = buffer_key(samples, chunk->cpu, chunk->tid);
		struct spe_buffer *buffer = flat_map_get_pointer(&samples->buffers, key);

		if (!buffer) {
			buffer = NEW(struct spe_buffer);
			*buffer = (struct spe_buffer){.input = &samples->input,
						      .cpu = samples->per_cpu ? chunk->cpu : -1,
						      .tid = samples->per_cpu ? -1 : chunk->tid};
			flat_map_put_pointer(&samples->buffers, key, buffer);
		}
		VECTOR_PUSH(&buffer->chunks, *chunk);
	}
	VECTOR_CLEAR(&chunks);
	FLAT_MAP_EACH(slot, &samples->buffers)
		enqueue(samples, slot->pointer);
	samples->listed = true;
}

/* Records without timestamps take their place just before the AUX record that tells of them. */
static struct spe_buffer *buffer_told_of(const struct spe_samples *samples,
					 const struct perfdata_record *aux)
{
	struct cursor body = record_body(aux->header);
	uint64_t offset = cursor_u64(&body), size = cursor_u64(&body);
	struct record_origin origin;

	if (!record_parse_origin(&aux->event->attr, aux->header, &origin))
		return NULL;

	struct spe_buffer *buffer = flat_map_get_pointer(
		&samples->buffers, buffer_key(samples, origin.cpu, origin.tid));
	const struct spe_entry *entry = buffer ? spe_buffer_peek(buffer) : NULL;

	return entry && entry->due == SPE_UNTIMED && entry->offset < offset + size ? buffer : NULL;
}

static struct spe_buffer *buffer_due(const struct spe_samples *samples,
				     const struct perfdata_record *next)
{
	struct spe_buffer *soonest = samples->queue.count ? *VECTOR_LAST(&samples->queue) : NULL;

	if (!soonest || !next || spe_buffer_peek(soonest)->due < next->time)
		return soonest;
	return next->header->type == PERF_RECORD_AUX ? buffer_told_of(samples, next) : NULL;
}

static int32_t thread_of(const struct spe_samples *samples, const struct spe_buffer *buffer,
			 const struct spe_record *record)
{
	if (record->packets & 1U << SPE_CONTEXT)
		return (int32_t)record->context;
	if (buffer->cpu < 0)
		return buffer->tid;
	return (int32_t)(flat_map_get(&samples->running, (uint32_t)buffer->cpu) - 1);
}

static void make_sample(struct spe_samples *samples, struct spe_buffer *buffer)
{
	const struct spe_entry *entry = spe_buffer_peek(buffer);
	int32_t tid = thread_of(samples, buffer, &entry->record);
	const struct thread *thread = task_table_find_thread(samples->tasks, tid);
	uint16_t mode = entry->record.kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	samples->bytes.head = (struct sample_head){
		.header = {PERF_RECORD_SAMPLE, mode | PERF_RECORD_MISC_EXACT_IP,
			   sizeof(samples->bytes)},
		.ip = entry->record.pc,
		.pid = thread ? thread->process->pid : tid,
		.tid = tid,
		.time = entry->time ? entry->due : 0,
	};
	samples->bytes.cpu = buffer->cpu;
	samples->sample = (struct spe_sample){
		.record = {.header = &samples->bytes.head.header,
			   .event = &samples->event,
			   .time = samples->bytes.head.time},
		.operation = spe_operation(&entry->record, samples->knows_data_sources),
	};
}

const struct spe_sample *spe_samples_peek(struct spe_samples *samples,
					  const struct perfdata_record *next)
{
	if (!samples->listed)
		list_buffers(samples);
	if (!samples->source && (samples->source = buffer_due(samples, next)))
		make_sample(samples, samples->source);
	return samples->source ? &samples->sample : NULL;
}

/* A thread's own switch does not name the next one, which is not sampled until its record comes. */
static void follow_switch(struct spe_samples *samples, const struct perfdata_record *record)
{
	const struct perf_event_header *header = record->header;
	bool leaves = header->type != PERF_RECORD_ITRACE_START &&
		      header->misc & PERF_RECORD_MISC_SWITCH_OUT;
	struct cursor body = record_body(header);
	struct record_origin origin;

	if ((leaves && header->type == PERF_RECORD_SWITCH) ||
	    !record_parse_origin(&record->event->attr, header, &origin))
		return;
	if (leaves || header->type == PERF_RECORD_ITRACE_START) {
		cursor_u32(&body); /* the process */
		origin.tid = (int32_t)cursor_u32(&body);
	}
	flat_map_put(&samples->running, (uint32_t)origin.cpu, (uint32_t)origin.tid + 1ULL);
}

void spe_samples_pass(struct spe_samples *samples, const struct perfdata_record *record)
{
	uint32_t type = record->header->type;

	if (record == &samples->sample.record) {
		struct spe_buffer *buffer = MOVE(samples->source);

		dequeue(samples, buffer);
		buffer->taken++;
		enqueue(samples, buffer);
	} else if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE ||
		   type == PERF_RECORD_ITRACE_START) {
		follow_switch(samples, record);
	}
}
