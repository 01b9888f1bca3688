#include "daemon/sink/trace_context.h"

#include "daemon/sink/trace_replay.h"

/* A moment that has an address space to itself weighs as much as many switches. */
#define CHANGE_WEIGHT 64
#define LANE_WEIGHT_MAX 65536

struct lane {
	VECTOR(struct moment) moments; /* oldest first */
	size_t weight;
	uint64_t horizon;
};

static uint64_t lane_key(const struct trace_context *context, int32_t cpu, int32_t tid)
{
	return (uint32_t)(context->per_cpu ? cpu : tid);
}

static struct lane *lane_find(const struct trace_context *context, int32_t cpu, int32_t tid)
{
	return flat_map_get_pointer(&context->lanes, lane_key(context, cpu, tid));
}

static struct lane *lane_get(struct trace_context *context, int32_t cpu, int32_t tid)
{
	struct lane *lane = lane_find(context, cpu, tid);

	if (!lane) {
		lane = NEW(struct lane);
		flat_map_put_pointer(&context->lanes, lane_key(context, cpu, tid), lane);
	}
	return lane;
}

static void lane_free(struct lane *lane)
{
	VECTOR_EACH(moment, &lane->moments)
		address_space_unref(moment->space);
	VECTOR_CLEAR(&lane->moments);
	free(lane);
}

void trace_context_clear(struct trace_context *context)
{
	FLAT_MAP_EACH(slot, &context->lanes)
		lane_free(slot->pointer);
	flat_map_clear(&context->lanes);
}

static size_t moment_weight(const struct moment *moment)
{
	return moment->record.size ? 1 : CHANGE_WEIGHT;
}

/* The moment in force at `time` becomes the first, and takes over the last switch before it. */
static void lane_prune(struct lane *lane, uint64_t time)
{
	struct moment *moments = lane->moments.items;
	size_t first = 0;

	for (; first + 1 < lane->moments.count && moments[first + 1].time <= time; first++) {
		struct moment *old = &moments[first], *next = old + 1;

		lane->weight -= moment_weight(old) + moment_weight(next);
		if (!next->record.size)
			memcpy(next->words, old->words, sizeof(next->words));
		lane->weight += moment_weight(next);
		address_space_unref(old->space);
	}
	lane->moments.count -= first;
	if (first)
		memmove(moments, moments + first, lane->moments.count * sizeof(*moments));
}

static void lane_add(const struct trace_context *context, struct lane *lane,
		     const struct moment *moment)
{
	VECTOR_PUSH(&lane->moments, *moment);
	lane->weight += moment_weight(moment);
	if (context->present_only)
		lane_prune(lane, UINT64_MAX);
	if (lane->weight <= LANE_WEIGHT_MAX)
		return;
	lane->horizon = lane->moments.items[lane->moments.count / 2].time;
	lane_prune(lane, lane->horizon);
}

static struct moment moment_of(struct trace_context *context, const struct task_table *tasks,
			       int32_t pid, int32_t tid, uint64_t time)
{
	const struct thread *thread = task_table_find_thread(tasks, tid);
	const struct process *process = pid > 0 ? task_table_find_process(tasks, pid) : NULL;
	struct moment moment = {.time = time, .order = context->order++, .pid = pid, .tid = tid};

	if (thread)
		memcpy(moment.name, thread->name, sizeof(moment.name));
	if (process) {
		moment.serial = process->serial;
		moment.space = address_space_ref(process->space);
	}
	return moment;
}

static void apply_switch(struct trace_context *context, const struct task_table *tasks,
			 const struct perf_event_header *record)
{
	const struct record_trailer *trailer = composed_trailer(record);
	bool starts = record->type == PERF_RECORD_ITRACE_START;
	bool leaves = !starts && record->misc & PERF_RECORD_MISC_SWITCH_OUT;
	struct cursor body = record_body(record);
	int32_t pid = trailer->pid, tid = trailer->tid;

	if (starts || (leaves && record->type == PERF_RECORD_SWITCH_CPU_WIDE && context->per_cpu)) {
		pid = (int32_t)cursor_u32(&body);
		tid = (int32_t)cursor_u32(&body);
	} else if (leaves) {
		pid = tid = -1;
	}

	struct lane *lane = starts ? lane_get(context, trailer->cpu, tid)
				   : lane_find(context, trailer->cpu, trailer->tid);

	if (!lane || record->size > sizeof(((struct moment *)NULL)->words))
		return;

	struct moment moment = moment_of(context, tasks, pid, tid, trailer->time);

	memcpy(moment.words, record, record->size);
	lane_add(context, lane, &moment);
}

/* Whether code that ran before a mapping was made would be misread with it in place. */
static bool displaces_code(const struct address_space *before, const struct mapping *added)
{
	ADDRESS_SPACE_EACH_FROM(old, before, added->start) {
		if (old->start >= added->end)
			break;
		if (old->module != added->module ||
		    (added->module->kind != MODULE_ANONYMOUS &&
		     old->start - old->offset != added->start - added->offset))
			return true;
	}
	return false;
}

/* A process has a new name or mapping, which matters to the lanes where it is running. */
static void apply_change(struct trace_context *context, const struct task_table *tasks,
			 const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	int32_t pid = (int32_t)cursor_u32(&body), tid = (int32_t)cursor_u32(&body);
	uint64_t address = cursor_u64(&body);
	bool maps = record->type == PERF_RECORD_MMAP2;

	FLAT_MAP_EACH(slot, &context->lanes) {
		struct lane *lane = slot->pointer;
		struct moment *last = lane->moments.count ? VECTOR_LAST(&lane->moments) : NULL;

		if (!last || last->pid != pid || pid <= 0 || (!maps && last->tid != tid))
			continue;

		struct moment moment =
			moment_of(context, tasks, pid, last->tid, composed_time(record));
		const struct mapping *added =
			maps && moment.space ? address_space_find(moment.space, address) : NULL;

		if (added && last->serial == moment.serial && !displaces_code(last->space, added)) {
			address_space_unref(last->space);
			last->space = moment.space;
		} else {
			lane_add(context, lane, &moment);
		}
	}
}

bool trace_context_apply(struct trace_context *context, const struct task_table *tasks,
			 const struct perf_event_header *record)
{
	struct task_record task;

	switch (record->type) {
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		apply_switch(context, tasks, record);
		return true;
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
		apply_change(context, tasks, record);
		return true;
	case PERF_RECORD_EXIT:
		if (context->present_only && !context->per_cpu && task_record_parse(record, &task))
			trace_context_remove(context, -1, task.tid);
		return true;
	default:
		return record->type == PERF_RECORD_TEXT_POKE || record->type == PERF_RECORD_KSYMBOL;
	}
}

void trace_context_prune(struct trace_context *context, int32_t cpu, int32_t tid, uint64_t time)
{
	lane_prune(lane_get(context, cpu, tid), time);
}

void trace_context_prune_all(struct trace_context *context, uint64_t time)
{
	FLAT_MAP_EACH(slot, &context->lanes)
		lane_prune(slot->pointer, time);
}

void trace_context_remove(struct trace_context *context, int32_t cpu, int32_t tid)
{
	struct lane *lane = lane_find(context, cpu, tid);

	if (!lane)
		return;
	flat_map_remove(&context->lanes, lane_key(context, cpu, tid));
	lane_free(lane);
}

uint64_t trace_context_horizon(const struct trace_context *context, int32_t cpu, int32_t tid)
{
	const struct lane *lane = lane_find(context, cpu, tid);

	return lane ? lane->horizon : 0;
}

static int compare_moments(const void *left, const void *right)
{
	const struct moment *a = *(const struct moment *const *)left;
	const struct moment *b = *(const struct moment *const *)right;

	return (a->order > b->order) - (a->order < b->order);
}

void trace_context_replay(const struct trace_context *context, struct file_writer *file_writer,
			  uint64_t now)
{
	VECTOR(const struct moment *) moments = {0};

	FLAT_MAP_EACH(slot, &context->lanes)
		VECTOR_EACH(moment, &((struct lane *)slot->pointer)->moments)
			VECTOR_PUSH(&moments, moment);
	VECTOR_SORT(&moments, compare_moments);
	trace_replay(file_writer, moments.items, moments.count, now);
	VECTOR_CLEAR(&moments);
}
