#include "daemon/sink/trace_replay.h"

/* What the file has been told so far: the moment that last described each process and thread. */
struct replay {
	struct scribe *scribe;
	struct flat_map processes, threads;
};

static const struct moment *last_told(const struct flat_map *told, int32_t id)
{
	return flat_map_get_pointer(told, (uint32_t)id);
}

/* A second FORK would take the process from under perf's decoder, so a new one comes by exec. */
static void tell_process(struct scribe *scribe, const struct moment *known,
			 const struct moment *moment)
{
	struct comm_record exec = {
		.pid = moment->pid, .tid = moment->pid, .exec = true, .name = moment->name};
	bool replaced = known && known->serial != moment->serial;

	if (!known)
		scribe_add_birth(scribe, moment->pid);
	if (replaced)
		scribe_add_name(scribe, &exec, moment->time);
	scribe_add_mappings(scribe, moment->pid, moment->space,
			    known && !replaced ? known->space : NULL, known ? moment->time : 0);
}

static void tell_thread(struct scribe *scribe, const struct moment *known,
			const struct moment *moment)
{
	struct comm_record comm = {.pid = moment->pid, .tid = moment->tid, .name = moment->name};

	if (!known || known->pid != moment->pid || strcmp(known->name, moment->name) != 0)
		scribe_add_name(scribe, &comm, known ? moment->time : 0);
}

static void replay_moment(struct replay *replay, const struct moment *moment)
{
	if (moment->space) {
		tell_process(replay->scribe, last_told(&replay->processes, moment->pid), moment);
		tell_thread(replay->scribe, last_told(&replay->threads, moment->tid), moment);
		flat_map_put_pointer(&replay->processes, (uint32_t)moment->pid, (void *)moment);
		flat_map_put_pointer(&replay->threads, (uint32_t)moment->tid, (void *)moment);
	}
	if (moment->record.size)
		perfdata_writer_add(replay->scribe->writer, &moment->record);
}

static void catch_up_process(struct scribe *scribe, const struct moment *known, uint64_t now)
{
	struct process *process = task_table_find_process(scribe->tasks, known->pid);
	const struct thread *leader = task_table_find_thread(scribe->tasks, known->pid);
	struct moment present = *known;

	if (!process)
		return;
	present.time = now;
	present.serial = process->serial;
	present.space = process->space;
	if (leader)
		memcpy(present.name, leader->name, sizeof(present.name));
	tell_process(scribe, known, &present);
	process->mark = scribe->mark;
}

static void catch_up_thread(struct scribe *scribe, const struct moment *known, uint64_t now)
{
	struct thread *thread = task_table_find_thread(scribe->tasks, known->tid);
	struct moment present = *known;

	if (!thread || thread->process->pid != known->pid)
		return;
	present.time = now;
	memcpy(present.name, thread->name, sizeof(present.name));
	tell_thread(scribe, known, &present);
	thread->mark = scribe->mark;
}

void trace_replay(struct scribe *scribe, const struct moment *const *moments, size_t count,
		  uint64_t now)
{
	struct replay replay = {.scribe = scribe};

	for (size_t i = 0; i < count; i++)
		replay_moment(&replay, moments[i]);
	FLAT_MAP_EACH(slot, &replay.processes)
		catch_up_process(scribe, slot->pointer, now);
	FLAT_MAP_EACH(slot, &replay.threads)
		catch_up_thread(scribe, slot->pointer, now);
	flat_map_clear(&replay.processes);
	flat_map_clear(&replay.threads);
}
