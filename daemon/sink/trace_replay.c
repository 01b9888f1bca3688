#include "daemon/sink/trace_replay.h"

/* What the file has been told so far: the moment that last described each process and thread. */
struct replay {
	struct file_writer *file_writer;
	struct flat_map processes, threads;
};

static const struct moment *last_told(const struct flat_map *told, int32_t id)
{
	return flat_map_get_pointer(told, (uint32_t)id);
}

/* A second FORK would take the process from under perf's decoder, so a new one comes by exec. */
static void tell_process(struct file_writer *file_writer, const struct moment *known,
			 const struct moment *moment)
{
	struct comm_record exec = {
		.pid = moment->pid, .tid = moment->pid, .exec = true, .name = moment->name};
	bool replaced = known && known->serial != moment->serial;

	if (!known)
		file_writer_add_fork(file_writer, moment->pid);
	if (replaced)
		file_writer_add_name(file_writer, &exec, moment->time);
	file_writer_add_mappings(file_writer, moment->pid, moment->space,
				 known && !replaced ? known->space : NULL,
				 known ? moment->time : 0);
}

static void tell_thread(struct file_writer *file_writer, const struct moment *known,
			const struct moment *moment)
{
	struct comm_record comm = {.pid = moment->pid, .tid = moment->tid, .name = moment->name};

	if (!known || known->pid != moment->pid || strcmp(known->name, moment->name) != 0)
		file_writer_add_name(file_writer, &comm, known ? moment->time : 0);
}

static void replay_moment(struct replay *replay, const struct moment *moment)
{
	if (moment->space) {
		tell_process(replay->file_writer, last_told(&replay->processes, moment->pid),
			     moment);
		tell_thread(replay->file_writer, last_told(&replay->threads, moment->tid), moment);
		flat_map_put_pointer(&replay->processes, (uint32_t)moment->pid, (void *)moment);
		flat_map_put_pointer(&replay->threads, (uint32_t)moment->tid, (void *)moment);
	}
	if (moment->record.size)
		perfdata_writer_add(replay->file_writer->writer, &moment->record);
}

static void catch_up_process(struct file_writer *file_writer, const struct moment *known,
			     uint64_t now)
{
	struct process *process = task_table_find_process(file_writer->tasks, known->pid);
	const struct thread *leader = task_table_find_thread(file_writer->tasks, known->pid);
	struct moment present = *known;

	if (!process)
		return;
	present.time = now;
	present.serial = process->serial;
	present.space = process->space;
	if (leader)
		memcpy(present.name, leader->name, sizeof(present.name));
	tell_process(file_writer, known, &present);
	process->mark = file_writer->mark;
}

static void catch_up_thread(struct file_writer *file_writer, const struct moment *known,
			    uint64_t now)
{
	struct thread *thread = task_table_find_thread(file_writer->tasks, known->tid);
	struct moment present = *known;

	if (!thread || thread->process->pid != known->pid)
		return;
	present.time = now;
	memcpy(present.name, thread->name, sizeof(present.name));
	tell_thread(file_writer, known, &present);
	thread->mark = file_writer->mark;
}

void trace_replay(struct file_writer *file_writer, const struct moment *const *moments,
		  size_t count, uint64_t now)
{
	struct replay replay = {.file_writer = file_writer};

	for (size_t i = 0; i < count; i++)
		replay_moment(&replay, moments[i]);
	FLAT_MAP_EACH(slot, &replay.processes)
		catch_up_process(file_writer, slot->pointer, now);
	FLAT_MAP_EACH(slot, &replay.threads)
		catch_up_thread(file_writer, slot->pointer, now);
	flat_map_clear(&replay.processes);
	flat_map_clear(&replay.threads);
}
