#include "client/trace/history.h"

#include "common/base/text.h"

/* Where sched:sched_switch, the only source of switches before Linux 4.3, has next_pid. */
#define SCHED_SWITCH_NEXT_OFFSET 56
#define NOBODY (-1)
/* How many earlier mappings a new one is compared with. */
#define REPEAT_DISTANCE_MAX 1024

struct process_history {
	uint32_t space;
	struct address_space *first;	     /* what it had when it was first seen */
	VECTOR(struct mapping) mapped;	     /* since then */
	struct process_history *before_exec; /* or NULL */
	struct process_history *after_exec;
};

struct thread_history {
	VECTOR(struct traced_task) versions; /* by time, and never empty */
};

struct turn {
	uint64_t since;
	int32_t tid; /* NOBODY from one thread's leaving until the next is known */
};

struct cpu_history {
	VECTOR(struct turn) turns; /* by time */
};

struct history {
	struct flat_map processes; /* by serial */
	struct flat_map threads;   /* by tid */
	struct flat_map cpus;
	struct address_space *kernel;
};

static const struct traced_task unknown_task = {.pid = -1, .tid = -1, .space = UINT32_MAX};

struct history *history_new(void)
{
	return NEW(struct history);
}

void history_free(struct history *history)
{
	FLAT_MAP_EACH(slot, &history->processes) {
		struct process_history *process = slot->pointer;

		address_space_unref(process->first);
		VECTOR_CLEAR(&process->mapped);
		free(process);
	}
	FLAT_MAP_EACH(slot, &history->threads) {
		VECTOR_CLEAR(&((struct thread_history *)slot->pointer)->versions);
		free(slot->pointer);
	}
	FLAT_MAP_EACH(slot, &history->cpus) {
		VECTOR_CLEAR(&((struct cpu_history *)slot->pointer)->turns);
		free(slot->pointer);
	}
	flat_map_clear(&history->processes);
	flat_map_clear(&history->threads);
	flat_map_clear(&history->cpus);
	if (history->kernel)
		address_space_unref(history->kernel);
	free(history);
}

static void *find_or_add(struct flat_map *map, uint64_t key, size_t size)
{
	void *entry = flat_map_get_pointer(map, key);

	if (!entry) {
		entry = xcalloc(1, size);
		flat_map_put_pointer(map, key, entry);
	}
	return entry;
}

static struct process_history *note_process(struct history *history, const struct process *process)
{
	struct process_history *past =
		find_or_add(&history->processes, process->serial, sizeof(*past));

	if (!past->first) {
		past->first = address_space_ref(process->space);
		past->space = (uint32_t)history->processes.count;
	}
	return past;
}

/* `forked` says that this is a new thread, even if the tid was used before. */
static void note_thread(struct history *history, const struct thread *thread, uint64_t time,
			bool forked)
{
	struct thread_history *past =
		find_or_add(&history->threads, (uint32_t)thread->tid, sizeof(*past));
	struct process_history *process = note_process(history, thread->process);
	struct traced_task task = {.pid = thread->process->pid,
				   .tid = thread->tid,
				   .since = time,
				   .born = forked ? time : thread->process->born,
				   .process = process,
				   .space = process->space};

	memcpy(task.name, thread->name, sizeof(task.name));
	if (past->versions.count) {
		struct traced_task *last = VECTOR_LAST(&past->versions);

		if (!forked && last->process == process && text_equal(last->name, task.name))
			return;
		if (!forked && last->process != process && !process->before_exec) {
			process->before_exec = (struct process_history *)last->process;
			process->before_exec->after_exec = process;
		}
		task.born = MAX(task.born, last->born);
		if (time <= last->since || (!last->name[0] && last->process == process)) {
			task.since = last->since;
			past->versions.count--;
		}
	}
	VECTOR_PUSH(&past->versions, task);
}

static void note_task(struct history *history, struct task_table *tasks, int32_t pid, int32_t tid,
		      uint64_t time, bool forked)
{
	struct thread *thread = task_table_find_thread(tasks, tid);

	if (!thread && pid >= 0 && tid >= 0)
		thread = task_table_thread(tasks, pid, tid);
	if (thread)
		note_thread(history, thread, time, forked);
}

/* A JIT that protects its pages after each write has the kernel report them again each time. */
static bool changes_nothing(const struct process_history *past, const struct mapping *mapping)
{
	for (size_t back = 1; back <= MIN(past->mapped.count, REPEAT_DISTANCE_MAX); back++) {
		const struct mapping *old = &past->mapped.items[past->mapped.count - back];

		if (old->start < mapping->end && mapping->start < old->end)
			return old->start <= mapping->start && mapping->end <= old->end &&
			       old->module == mapping->module &&
			       mapping_file_offset(old, mapping->start) == mapping->offset;
	}
	return false;
}

static void note_mapping(struct history *history, struct task_table *tasks,
			 const struct mmap_record *mmap)
{
	const struct process *process =
		mmap->pid < 0 ? NULL : task_table_find_process(tasks, mmap->pid);
	const struct mapping *mapping =
		process ? address_space_find(process->space, mmap->start) : NULL;

	if (mapping && !(mmap->misc & PERF_RECORD_MISC_MMAP_DATA)) {
		struct process_history *past = note_process(history, process);

		if (!changes_nothing(past, mapping))
			VECTOR_PUSH(&past->mapped, *mapping);
	}
}

/*
 * Per-task records don't name the next thread, whose trace may start a moment before its own
 * record. So the time after a thread leaves goes to whichever is seen next.
 */
static void note_turn(struct history *history, int32_t cpu, uint64_t time, int32_t tid)
{
	if (cpu < 0)
		return;

	struct cpu_history *past = find_or_add(&history->cpus, (uint32_t)cpu, sizeof(*past));
	struct turn *last = past->turns.count ? VECTOR_LAST(&past->turns) : NULL;
	struct turn turn = {last ? MAX(time, last->since) : time, tid};

	if (last && last->tid == NOBODY)
		last->tid = tid;
	else if (!last || last->tid != tid)
		VECTOR_PUSH(&past->turns, turn);
}

static void note_leaving(struct history *history, const struct record_origin *origin, int32_t next)
{
	const struct cpu_history *past =
		flat_map_get_pointer(&history->cpus, (uint32_t)origin->cpu);

	if (!past || VECTOR_LAST(&past->turns)->tid == NOBODY)
		note_turn(history, origin->cpu, origin->time ? origin->time - 1 : 0, origin->tid);
	note_turn(history, origin->cpu, origin->time, next);
}

static bool add_switch(struct history *history, struct task_table *tasks,
		       const struct perfdata_record *record)
{
	const struct perf_event_header *header = record->header;
	struct cursor body = record_body(header);
	struct record_origin origin;
	int32_t pid = -1, tid = NOBODY;

	if (!record_parse_origin(&record->event->attr, header, &origin))
		return false;
	if (header->type != PERF_RECORD_SWITCH) {
		pid = (int32_t)cursor_u32(&body);
		tid = (int32_t)cursor_u32(&body);
	}
	if (body.failed)
		return false;
	note_task(history, tasks, origin.pid, origin.tid, origin.time, false);
	note_task(history, tasks, pid, tid, origin.time, false);
	if (header->type == PERF_RECORD_ITRACE_START)
		note_turn(history, origin.cpu, origin.time, tid);
	else if (header->misc & PERF_RECORD_MISC_SWITCH_OUT)
		note_leaving(history, &origin, tid);
	else
		note_turn(history, origin.cpu, origin.time, origin.tid);
	return true;
}

static bool add_sample(struct history *history, struct task_table *tasks,
		       const struct perfdata_record *record)
{
	struct sample sample;

	if (!sample_parse(&record->event->attr, record->header, &sample))
		return false;
	note_task(history, tasks, sample.origin.pid, sample.origin.tid, record->time, false);
	if (text_equal(record->event->name, "sched:sched_switch")) {
		cursor_bytes(&sample.raw, SCHED_SWITCH_NEXT_OFFSET);

		int32_t next = (int32_t)cursor_u32(&sample.raw);

		if (!sample.raw.failed)
			note_leaving(history, &sample.origin, next);
	}
	return true;
}

bool history_add(struct history *history, struct task_table *tasks,
		 const struct perfdata_record *record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;

	switch (record->header->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (mmap_record_parse(record->header, &mmap)) {
			note_mapping(history, tasks, &mmap);
			if (mmap.pid >= 0)
				note_task(history, tasks, mmap.pid, mmap.tid, record->time, false);
		}
		return true;
	case PERF_RECORD_COMM:
		if (comm_record_parse(record->header, &comm))
			note_task(history, tasks, comm.pid, comm.tid, record->time, false);
		return true;
	case PERF_RECORD_FORK:
		if (task_record_parse(record->header, &task))
			note_task(history, tasks, task.pid, task.tid, record->time,
				  !task.synthetic);
		return true;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
	case PERF_RECORD_ITRACE_START:
		return add_switch(history, tasks, record);
	case PERF_RECORD_SAMPLE:
		return add_sample(history, tasks, record);
	default:
		return true;
	}
}

void history_finish(struct history *history, struct task_table *tasks)
{
	history->kernel = address_space_ref(task_table_kernel(tasks));
	FLAT_MAP_EACH(slot, &history->cpus) {
		struct cpu_history *past = slot->pointer;

		if (VECTOR_LAST(&past->turns)->tid == NOBODY)
			past->turns.count--;
	}
}

/* In items that are sorted by `since`: the last that has begun, or else the first. */
#define CURRENT_ITEM(vector, time, period)                                                         \
	({                                                                                         \
		size_t low_ = 0, high_ = (vector)->count;                                          \
		while (high_ - low_ > 1) {                                                         \
			size_t middle_ = (low_ + high_) / 2;                                       \
			period_split(period, (vector)->items[middle_].since, time);                \
			*((vector)->items[middle_].since <= (time) ? &low_ : &high_) = middle_;    \
		}                                                                                  \
		&(vector)->items[low_];                                                            \
	})

int32_t history_running(const struct history *history, int32_t cpu, int32_t fallback, uint64_t time,
			struct period *period)
{
	const struct cpu_history *past = flat_map_get_pointer(&history->cpus, (uint32_t)cpu);

	return past && past->turns.count ? CURRENT_ITEM(&past->turns, time, period)->tid : fallback;
}

const struct traced_task *history_task(const struct history *history, int32_t tid, uint64_t time,
				       struct period *period)
{
	const struct thread_history *past = flat_map_get_pointer(&history->threads, (uint32_t)tid);

	return past ? CURRENT_ITEM(&past->versions, time, period) : &unknown_task;
}

/* The trace's clock lags, so where nothing is mapped yet, the next mapping counts. */
static const struct mapping *process_mapping(const struct process_history *process,
					     uint64_t address, uint64_t time, struct period *period)
{
	const struct mapping *current = NULL, *next = NULL;

	VECTOR_EACH(mapping, &process->mapped) {
		if (address < mapping->start || address >= mapping->end)
			continue;
		period_split(period, mapping->time, time);
		if (mapping->time <= time && (!current || mapping->time >= current->time))
			current = mapping;
		else if (mapping->time > time && !next)
			next = mapping;
	}
	if (!current)
		current = address_space_find(process->first, address);
	return current ? current : next;
}

const struct mapping *history_mapping(const struct traced_task *task, uint64_t address,
				      uint64_t time, struct period *period)
{
	const struct process_history *process = task->process;
	const struct mapping *mapping = NULL;

	/* Without times in the trace or in the records, the task is in its last program. */
	bool ordered = time != TIME_LATEST && (task->since || !process || process->after_exec);

	/* A damaged file could link the programs in a circle. */
	for (int execs = 0; process && !mapping && execs < 64; execs++) {
		mapping = process_mapping(process, address, time, period);
		process = ordered ? process->after_exec : process->before_exec;
	}
	return mapping;
}

const struct mapping *history_kernel_mapping(const struct history *history, uint64_t address)
{
	return address_space_find(history->kernel, address);
}
