#include "daemon/sink/file_writer.h"

#include "common/binaries/jit.h"
#include "daemon/sink/file_totals.h"

#include <sys/mman.h>

static struct buffer *fresh_record(struct file_writer *file_writer)
{
	file_writer->record.size = 0;
	return &file_writer->record;
}

void file_writer_begin(struct file_writer *file_writer, const struct sink_plan *plan,
		       struct perfdata_writer *writer, struct task_table *tasks, uint64_t mark)
{
	*file_writer = (struct file_writer){
		.plan = plan,
		.writer = writer,
		.tasks = tasks,
		.mark = mark,
		.binaries = {.catalog = plan->config.catalog, .writer = writer},
	};
	perfdata_writer_add_all(writer, &plan->opening);
	file_writer_add_mappings(file_writer, -1, task_table_kernel(tasks), NULL, 0);
}

void file_writer_clear(struct file_writer *file_writer)
{
	file_binaries_clear(&file_writer->binaries);
	deferred_mappings_clear(&file_writer->deferred);
	buffer_clear(&file_writer->record);
}

void file_writer_add_fork(struct file_writer *file_writer, int32_t pid)
{
	struct record_origin origin = sink_plan_origin(file_writer->plan, pid, pid, 0);
	/* hotspot names nothing in a process whose parent is -1. */
	struct task_record task = {
		.pid = pid, .tid = pid, .parent_pid = pid, .parent_tid = -1, .synthetic = true};

	compose_task(fresh_record(file_writer), PERF_RECORD_FORK, &task, &origin);
	perfdata_writer_add_all(file_writer->writer, &file_writer->record);
}

void file_writer_add_name(struct file_writer *file_writer, const struct comm_record *comm,
			  uint64_t time)
{
	struct record_origin origin =
		sink_plan_origin(file_writer->plan, comm->pid, comm->tid, time);

	if (!comm->name[0] && !comm->exec)
		return;
	compose_comm(fresh_record(file_writer), comm, &origin);
	perfdata_writer_add_all(file_writer->writer, &file_writer->record);
}

/* Other binaries are needed once a sample has an address in them. */
static void need_if_mapped(struct file_writer *file_writer, const struct mapping *mapping)
{
	struct module *module = mapping->module;
	bool may_run = file_writer->plan->needs_all_mappings &&
		       (mapping->protection & PROT_EXEC || jit_module_is_claim(module));
	bool in_kernel = module->kind == MODULE_KERNEL || module->kind == MODULE_KERNEL_MODULE;

	if (in_kernel ? file_writer->plan->traces_kernel
		      : may_run || jit_path_is_dump(module->path))
		file_binaries_add_module(&file_writer->binaries, module);
}

static bool has_mapping(const struct address_space *space, const struct mapping *wanted)
{
	const struct mapping *found = address_space_find(space, wanted->start);

	return found && found->module == wanted->module && found->end >= wanted->end &&
	       mapping_file_offset(found, wanted->start) == wanted->offset;
}

static void add_mapping(struct file_writer *file_writer, int32_t pid, const struct mapping *mapping,
			uint64_t time)
{
	struct record_origin origin = sink_plan_origin(file_writer->plan, pid, pid, time);
	struct mmap_record mmap = mapping_as_record(mapping, pid);

	if (pid == -1) {
		mmap.misc = PERF_RECORD_MISC_KERNEL;
		mmap.tid = 0;
	}
	compose_mmap(fresh_record(file_writer), &mmap, &origin);
	perfdata_writer_add_all(file_writer->writer, &file_writer->record);
	need_if_mapped(file_writer, mapping);
}

void file_writer_add_mappings(struct file_writer *file_writer, int32_t pid,
			      const struct address_space *space, const struct address_space *known,
			      uint64_t time)
{
	if (space == known)
		return;
	ADDRESS_SPACE_EACH(mapping, space)
		if (!known || !has_mapping(known, mapping))
			add_mapping(file_writer, pid, mapping, time);
}

static void introduce_mappings(struct file_writer *file_writer, const struct process *process)
{
	const struct sink_plan *plan = file_writer->plan;
	bool defers = !plan->needs_all_mappings && !plan->has_branches &&
		      deferred_mappings_begin(&file_writer->deferred, process);

	/* No sample falls in a claim or a jitdump, yet they name the code. */
	ADDRESS_SPACE_EACH(mapping, process->space)
		if (!defers || !(mapping->protection & PROT_EXEC) ||
		    (mapping->module->kind == MODULE_FILE && jit_module_is_dump(mapping->module)))
			add_mapping(file_writer, process->pid, mapping, 0);
}

static void introduce_thread(struct file_writer *file_writer, struct thread *thread)
{
	if (!thread || thread->mark == file_writer->mark)
		return;

	struct comm_record comm = {
		.pid = thread->process->pid, .tid = thread->tid, .name = thread->name};

	thread->mark = file_writer->mark;
	file_writer_add_name(file_writer, &comm, 0);
}

struct process *file_writer_mention(struct file_writer *file_writer, int32_t pid, int32_t tid)
{
	struct thread *thread = task_table_find_thread(file_writer->tasks, tid);
	struct process *process =
		thread ? thread->process : task_table_find_process(file_writer->tasks, pid);

	if (!process || process->pid <= 0)
		return NULL;
	if (process->mark != file_writer->mark) {
		process->mark = file_writer->mark;
		file_writer_add_fork(file_writer, process->pid);
		introduce_thread(file_writer,
				 task_table_find_thread(file_writer->tasks, process->pid));
		introduce_mappings(file_writer, process);
	}
	introduce_thread(file_writer, thread);
	return process;
}

static void add_if_deferred(struct file_writer *file_writer, const struct process *process,
			    uint64_t address, uint64_t time)
{
	const struct mapping *mapping =
		deferred_mappings_take(&file_writer->deferred, process, address);

	if (mapping)
		add_mapping(file_writer, process->pid, mapping,
			    deferred_mappings_of(&file_writer->deferred, process)->forked ? time
											  : 0);
}

static void introduce_cgroup(struct file_writer *file_writer, uint64_t id)
{
	struct cgroup *cgroup = task_table_find_cgroup(file_writer->tasks, id);

	if (!cgroup)
		return;
	file_writer->last_cgroup = id;
	if (cgroup->mark == file_writer->mark)
		return;

	struct record_origin origin = sink_plan_origin(file_writer->plan, -1, -1, 0);

	cgroup->mark = file_writer->mark;
	compose_cgroup(fresh_record(file_writer), &(struct cgroup_record){id, cgroup->path},
		       &origin);
	perfdata_writer_add_all(file_writer->writer, &file_writer->record);
}

static void need_branches(struct file_writer *file_writer, const struct address_space *user,
			  const struct perf_event_attr *attr,
			  const struct perf_event_header *record)
{
	const struct address_space *kernel = task_table_kernel(file_writer->tasks);
	struct perf_branch_entry branch;
	struct sample sample;

	if (!sample_parse(attr, record, &sample))
		return;
	while (sample.branches.left) {
		cursor_copy(&sample.branches, &branch, sizeof(branch));
		file_binaries_add_address(&file_writer->binaries, user, kernel, branch.from);
		file_binaries_add_address(&file_writer->binaries, user, kernel, branch.to);
	}
}

static void add_sample(struct file_writer *file_writer, const struct perf_event_header *record)
{
	const struct sample_head *head = (const struct sample_head *)record;
	const struct perf_event_attr *attr = &file_writer->plan->events[head->id - 1].attr;
	const struct process *process;
	const uint64_t *chain = NULL;

	if (file_writer->last && file_writer->last->tid == head->tid) {
		process = file_writer->last->process;
	} else {
		process = file_writer_mention(file_writer, head->pid, head->tid);
		file_writer->last = task_table_find_thread(file_writer->tasks, head->tid);
	}

	const struct address_space *user = process ? process->space : NULL;
	const struct address_space *kernel = task_table_kernel(file_writer->tasks);
	size_t length = sample_parse_callchain(attr, record, &chain);

	if (composed_cgroup(attr, record) != file_writer->last_cgroup)
		introduce_cgroup(file_writer, composed_cgroup(attr, record));
	if (process && deferred_mappings_of(&file_writer->deferred, process)) {
		add_if_deferred(file_writer, process, head->ip, head->time);
		for (size_t i = 0; i < length; i++)
			add_if_deferred(file_writer, process, chain[i], head->time);
	}
	file_binaries_add_address(&file_writer->binaries, user, kernel, head->ip);
	for (size_t i = length; i--;)
		if (chain[i] < (uint64_t)PERF_CONTEXT_MAX)
			file_binaries_add_address(&file_writer->binaries, user, kernel, chain[i]);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		need_branches(file_writer, user, attr, record);
	file_totals_add(file_writer->writer, file_writer->plan, file_writer->tasks, record);
	perfdata_writer_add(file_writer->writer, record);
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
static void mark_known(struct file_writer *file_writer, int32_t tid)
{
	struct thread *thread = task_table_find_thread(file_writer->tasks, tid);

	if (thread)
		thread->mark = thread->process->mark = file_writer->mark;
}

static void need_new_mapping(struct file_writer *file_writer,
			     const struct perf_event_header *record)
{
	struct mmap_record mmap;

	if (!mmap_record_parse(record, &mmap))
		return;

	const struct process *process = task_table_find_process(file_writer->tasks, mmap.pid);
	const struct mapping *mapping = address_space_find(
		process ? process->space : task_table_kernel(file_writer->tasks), mmap.start);

	if (mapping)
		need_if_mapped(file_writer, mapping);
}

/* The collector's account of a task that was there before it is of use only once it runs. */
static bool is_premature(const struct file_writer *file_writer,
			 const struct perf_event_header *record, struct task_id subject)
{
	const struct process *process = task_table_find_process(file_writer->tasks, subject.pid);

	return (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_MMAP2 ||
		record->type == PERF_RECORD_FORK) &&
	       !composed_time(record) && subject.pid > 0 &&
	       (!process || process->mark != file_writer->mark);
}

static void note_fork(struct file_writer *file_writer, const struct perf_event_header *record)
{
	struct task_record task;

	if (!task_record_parse(record, &task) || task.pid != task.tid)
		return;

	const struct process *parent = task_table_find_process(file_writer->tasks, task.parent_pid);
	const struct process *child = task_table_find_process(file_writer->tasks, task.pid);

	if (parent && child)
		deferred_mappings_fork(&file_writer->deferred, parent, child);
}

static void add_sideband(struct file_writer *file_writer, const struct perf_event_header *record)
{
	const struct record_trailer *trailer = composed_trailer(record);
	struct task_id subject = subject_of(record);
	struct task_record task;

	file_writer->last = NULL;
	if (record->type == PERF_RECORD_CGROUP || is_premature(file_writer, record, subject)) {
		task_table_apply(file_writer->tasks, record, 0);
		return;
	}
	if (record->type == PERF_RECORD_FORK && task_record_parse(record, &task)) {
		file_writer_mention(file_writer, task.parent_pid, task.parent_tid);
		if (task.pid != task.tid)
			file_writer_mention(file_writer, task.pid, task.pid);
	} else {
		file_writer_mention(file_writer, subject.pid, subject.tid);
	}
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		file_writer_mention(file_writer, trailer->pid, trailer->tid);

	perfdata_writer_add(file_writer->writer, record);
	task_table_apply(file_writer->tasks, record, trailer->time);
	mark_known(file_writer, subject.tid);
	if (record->type == PERF_RECORD_FORK)
		note_fork(file_writer, record);
	if (record->type == PERF_RECORD_MMAP2)
		need_new_mapping(file_writer, record);
}

void file_writer_add(struct file_writer *file_writer, const struct perf_event_header *record)
{
	if (record->type == PERF_RECORD_SAMPLE)
		add_sample(file_writer, record);
	else
		add_sideband(file_writer, record);
}

void file_writer_add_lost_samples(struct file_writer *file_writer, uint64_t count, uint64_t time)
{
	struct record_origin origin = sink_plan_origin(file_writer->plan, -1, -1, time);
	struct buffer *record = fresh_record(file_writer);

	origin.id = file_writer->plan->sample_id ? file_writer->plan->sample_id : origin.id;
	compose_loss(record, true, count, &origin);
	perfdata_writer_add_all(file_writer->writer, record);
}

/* perf finds the bytes by the buffer's CPU, which is -1 for a thread's own, and then by thread. */
void file_writer_add_aux_record(struct file_writer *file_writer, const struct writer_aux *buffer,
				const struct aux_record *aux)
{
	int32_t tid = buffer->cpu < 0 ? buffer->tid : aux->tid;
	const struct process *process = file_writer_mention(file_writer, -1, tid);
	struct record_origin origin = {
		.id = file_writer->plan->aux_id,
		.time = aux->time,
		.pid = process ? process->pid : -1,
		.tid = tid,
		.cpu = buffer->cpu,
	};
	struct buffer *record = fresh_record(file_writer);

	compose_begin(record, PERF_RECORD_AUX, 0);
	buffer_add_u64(record, aux->offset);
	buffer_add_u64(record, aux->size);
	buffer_add_u64(record, aux->flags);
	compose_end(record, 0, &origin);
	perfdata_writer_add_all(file_writer->writer, record);
}

void file_writer_add_lost_trace(struct file_writer *file_writer, const struct writer_aux *place,
				uint64_t flags, uint64_t time)
{
	file_writer_add_aux_record(
		file_writer, place,
		&(struct aux_record){
			.offset = place->offset, .flags = flags, .time = time, .tid = place->tid});
}
