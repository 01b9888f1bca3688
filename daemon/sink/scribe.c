#include "daemon/sink/scribe.h"

#include "common/binaries/jit.h"

#include <sys/mman.h>

static struct buffer *fresh_record(struct scribe *scribe)
{
	scribe->record.size = 0;
	return &scribe->record;
}

void scribe_begin(struct scribe *scribe, const struct sink_plan *plan,
		  struct perfdata_writer *writer, struct task_table *tasks, uint64_t mark)
{
	*scribe = (struct scribe){
		.plan = plan,
		.writer = writer,
		.tasks = tasks,
		.mark = mark,
		.needs = {.catalog = plan->config.catalog, .writer = writer},
	};
	perfdata_writer_add_all(writer, &plan->opening);
	scribe_add_mappings(scribe, -1, task_table_kernel(tasks), NULL, 0);
}

void scribe_clear(struct scribe *scribe)
{
	needs_clear(&scribe->needs);
	buffer_clear(&scribe->record);
}

void scribe_add_birth(struct scribe *scribe, int32_t pid)
{
	struct record_origin origin = plan_origin(scribe->plan, pid, pid, 0);
	struct task_record task = {
		.pid = pid, .tid = pid, .parent_pid = -1, .parent_tid = -1, .synthetic = true};

	compose_task(fresh_record(scribe), PERF_RECORD_FORK, &task, &origin);
	perfdata_writer_add_all(scribe->writer, &scribe->record);
}

void scribe_add_name(struct scribe *scribe, const struct comm_record *comm, uint64_t time)
{
	struct record_origin origin = plan_origin(scribe->plan, comm->pid, comm->tid, time);

	if (!comm->name[0] && !comm->exec)
		return;
	compose_comm(fresh_record(scribe), comm, &origin);
	perfdata_writer_add_all(scribe->writer, &scribe->record);
}

/* Other binaries are needed once a sample has an address in them. */
static void need_if_mapped(struct scribe *scribe, const struct mapping *mapping)
{
	struct module *module = mapping->module;
	bool may_run = scribe->plan->needs_all_mappings &&
		       (mapping->protection & PROT_EXEC || jit_module_is_claim(module));
	bool in_kernel = module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_MODULE;

	if (in_kernel ? scribe->plan->traces_kernel : may_run || jit_path_is_dump(module->path))
		needs_add_module(&scribe->needs, module);
}

static bool has_mapping(const struct address_space *space, const struct mapping *wanted)
{
	const struct mapping *found = address_space_find(space, wanted->start);

	return found && found->module == wanted->module && found->end >= wanted->end &&
	       mapping_file_offset(found, wanted->start) == wanted->offset;
}

void scribe_add_mappings(struct scribe *scribe, int32_t pid, const struct address_space *space,
			 const struct address_space *known, uint64_t time)
{
	struct record_origin origin = plan_origin(scribe->plan, pid, pid, time);

	for (size_t i = 0; i < space->count && space != known; i++) {
		const struct mapping *mapping = &space->mappings[i];
		struct mmap_record mmap = mapping_as_record(mapping, pid);

		if (known && has_mapping(known, mapping))
			continue;
		if (pid == -1) {
			mmap.misc = PERF_RECORD_MISC_KERNEL;
			mmap.tid = 0;
		}
		compose_mmap(fresh_record(scribe), &mmap, &origin);
		perfdata_writer_add_all(scribe->writer, &scribe->record);
		need_if_mapped(scribe, mapping);
	}
}

static void introduce_thread(struct scribe *scribe, struct thread *thread)
{
	if (!thread || thread->mark == scribe->mark)
		return;

	struct comm_record comm = {
		.pid = thread->process->pid, .tid = thread->tid, .name = thread->name};

	thread->mark = scribe->mark;
	scribe_add_name(scribe, &comm, 0);
}

struct process *scribe_mention(struct scribe *scribe, int32_t pid, int32_t tid)
{
	struct thread *thread = task_table_find_thread(scribe->tasks, tid);
	struct process *process =
		thread ? thread->process : task_table_find_process(scribe->tasks, pid);

	if (!process || process->pid <= 0)
		return NULL;
	if (process->mark != scribe->mark) {
		process->mark = scribe->mark;
		scribe_add_birth(scribe, process->pid);
		introduce_thread(scribe, task_table_find_thread(scribe->tasks, process->pid));
		scribe_add_mappings(scribe, process->pid, process->space, NULL, 0);
	}
	introduce_thread(scribe, thread);
	return process;
}

static void add_sample(struct scribe *scribe, const struct perf_event_header *record)
{
	const struct sample_head *head = (const struct sample_head *)record;
	const struct perf_event_attr *attr = &scribe->plan->events[head->id - 1].attr;
	const struct process *process;
	const uint64_t *chain = NULL;

	if (scribe->last && scribe->last->tid == head->tid) {
		process = scribe->last->process;
	} else {
		process = scribe_mention(scribe, head->pid, head->tid);
		scribe->last = task_table_find_thread(scribe->tasks, head->tid);
	}

	const struct address_space *user = process ? process->space : NULL;
	const struct address_space *kernel = task_table_kernel(scribe->tasks);

	needs_add_address(&scribe->needs, user, kernel, head->ip);
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
		for (size_t i = composed_call_chain(attr, record, &chain); i--;)
			if (chain[i] < (uint64_t)PERF_CONTEXT_MAX)
				needs_add_address(&scribe->needs, user, kernel, chain[i]);
	perfdata_writer_add(scribe->writer, record);
}

struct task_id {
	int32_t pid, tid;
};

/* The task that a record describes, or else the one that was running. */
static struct task_id subject_of(const struct perf_event_header *record)
{
	const struct record_trailer *trailer = composed_trailer(record);
	struct cursor body = record_body(record);
	struct task_id subject = {trailer->pid, trailer->tid};
	struct task_record task;

	switch (record->type) {
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		task_record_parse(record, &task);
		return (struct task_id){task.pid, task.tid};
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		cursor_copy(&body, &subject, sizeof(subject));
		return subject;
	default:
		return subject;
	}
}

/* The file has just seen the task come into being, or has had it introduced. */
static void mark_known(struct scribe *scribe, int32_t tid)
{
	struct thread *thread = task_table_find_thread(scribe->tasks, tid);

	if (thread)
		thread->mark = thread->process->mark = scribe->mark;
}

static void need_new_mapping(struct scribe *scribe, const struct perf_event_header *record)
{
	struct mmap_record mmap;

	if (!mmap_record_parse(record, &mmap))
		return;

	const struct process *process = task_table_find_process(scribe->tasks, mmap.pid);
	const struct mapping *mapping = address_space_find(
		process ? process->space : task_table_kernel(scribe->tasks), mmap.start);

	if (mapping)
		need_if_mapped(scribe, mapping);
}

/* The collector's account of a task that was there before it is of use only once it runs. */
static bool is_premature(const struct scribe *scribe, const struct perf_event_header *record,
			 struct task_id subject)
{
	const struct process *process = task_table_find_process(scribe->tasks, subject.pid);

	return (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_MMAP2 ||
		record->type == PERF_RECORD_FORK) &&
	       !composed_time(record) && subject.pid > 0 &&
	       (!process || process->mark != scribe->mark);
}

static void add_sideband(struct scribe *scribe, const struct perf_event_header *record)
{
	const struct record_trailer *trailer = composed_trailer(record);
	struct task_id subject = subject_of(record);
	struct task_record task;

	scribe->last = NULL;
	if (is_premature(scribe, record, subject)) {
		task_table_apply(scribe->tasks, record, 0);
		return;
	}
	if (record->type == PERF_RECORD_FORK && task_record_parse(record, &task)) {
		scribe_mention(scribe, task.parent_pid, task.parent_tid);
		if (task.pid != task.tid)
			scribe_mention(scribe, task.pid, task.pid);
	} else {
		scribe_mention(scribe, subject.pid, subject.tid);
	}
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		scribe_mention(scribe, trailer->pid, trailer->tid);

	perfdata_writer_add(scribe->writer, record);
	task_table_apply(scribe->tasks, record, trailer->time);
	mark_known(scribe, subject.tid);
	if (record->type == PERF_RECORD_MMAP2)
		need_new_mapping(scribe, record);
}

void scribe_add(struct scribe *scribe, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		add_sample(scribe, record);
	else
		add_sideband(scribe, record);
}

void scribe_add_lost_samples(struct scribe *scribe, uint64_t count, uint64_t time)
{
	struct record_origin origin = plan_origin(scribe->plan, -1, -1, time);
	struct buffer *record = fresh_record(scribe);

	origin.id = scribe->plan->sample_id ? scribe->plan->sample_id : origin.id;
	compose_begin(record, PERF_RECORD_LOST_SAMPLES, 0);
	buffer_add_u64(record, count);
	compose_end(record, 0, &origin);
	perfdata_writer_add_all(scribe->writer, record);
}

void scribe_add_lost_trace(struct scribe *scribe, const struct writer_aux *place, uint64_t time)
{
	const struct process *process = scribe_mention(scribe, -1, place->tid);
	struct record_origin origin = {
		.id = scribe->plan->aux_id,
		.time = time,
		.pid = process ? process->pid : -1,
		.tid = place->tid,
		.cpu = place->cpu,
	};
	struct buffer *record = fresh_record(scribe);

	compose_begin(record, PERF_RECORD_AUX, 0);
	buffer_add_u64(record, place->offset);
	buffer_add_u64(record, 0); /* the size */
	buffer_add_u64(record, PERF_AUX_FLAG_TRUNCATED);
	compose_end(record, 0, &origin);
	perfdata_writer_add_all(scribe->writer, record);
}
