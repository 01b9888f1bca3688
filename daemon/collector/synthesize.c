#include "daemon/collector/synthesize.h"

#include "common/base/units.h"
#include "daemon/binaries/catalog.h"
#include "daemon/events/procfs.h"

#define AUDIT_INTERVAL (30 * NS_PER_S)

/* A thread's entry is its process's id, with these bits above it. */
#define DOUBTED (UINT64_C(1) << 32)
#define EXITED (UINT64_C(1) << 33)
#define UNSEEN (UINT64_C(1) << 34) /* it ended before it could be described */

/* A large process is current if it, or the parent that it was forked from, was read since a loss.
 */
enum { LARGE_STALE = 1, LARGE_CURRENT };

void synthesizer_clear(struct synthesizer *synthesizer)
{
	flat_map_clear(&synthesizer->threads);
	flat_map_clear(&synthesizer->processes);
	flat_map_clear(&synthesizer->large);
	for (size_t i = 0; i < 2; i++) {
		VECTOR_CLEAR(&synthesizer->leaving[i]);
		VECTOR_CLEAR(&synthesizer->missing[i]);
	}
}

void synthesizer_note_loss(struct synthesizer *synthesizer, uint64_t time)
{
	FLAT_MAP_EACH(slot, &synthesizer->large)
		slot->value = LARGE_STALE;
	synthesizer->last_loss = time;
}

void synthesizer_recover(struct synthesizer *synthesizer)
{
	FLAT_MAP_EACH(slot, &synthesizer->threads)
		slot->value |= DOUBTED;
	flat_map_clear(&synthesizer->processes);
	FLAT_MAP_EACH(slot, &synthesizer->large)
		if (slot->value == LARGE_CURRENT)
			flat_map_put(&synthesizer->processes, slot->key, 1);
	synthesizer->last_tid = 0;
	synthesizer->next_audit = 0;
}

void synthesizer_distrust(struct synthesizer *synthesizer)
{
	flat_map_clear(&synthesizer->large);
	synthesizer_recover(synthesizer);
}

static struct record_origin origin_of(const struct synthesizer *synthesizer, int32_t pid,
				      int32_t tid, uint64_t time)
{
	return (struct record_origin){
		.id = synthesizer->sideband_id, .time = time, .pid = pid, .tid = tid};
}

static void add_mappings(struct synthesizer *synthesizer, const struct buffer *records)
{
	for (struct cursor rest = cursor_over(records->data, records->size); rest.left;)
		sink_add_mapping(synthesizer->sink, records_next(&rest));
}

void synthesize_kernel(struct synthesizer *synthesizer)
{
	AUTO_CLEAR(buffer_clear) struct buffer records = {0};
	struct record_origin origin = origin_of(synthesizer, -1, 0, 0);

	kernel_compose_mappings(&records, &origin);
	add_mappings(synthesizer, &records);
}

static void describe_mappings(struct synthesizer *synthesizer, int32_t pid, int32_t tid,
			      uint64_t time)
{
	AUTO_CLEAR(procfs_maps_clear)
	struct procfs_maps maps = {.with_data = synthesizer->with_data_mappings};
	AUTO_CLEAR(buffer_clear) struct buffer records = {0};
	struct record_origin origin = origin_of(synthesizer, pid, tid, time);
	uint64_t hash = 0;

	procfs_maps_read(synthesizer->host, &maps, pid, tid);
	VECTOR_EACH(mmap, &maps.records)
		hash = hash_u64(hash_u64(hash_u64(hash + mmap->start) + mmap->length) +
				mmap->inode);
	hash |= 1;
	if (maps.is_large)
		flat_map_put(&synthesizer->large, (uint64_t)pid, LARGE_CURRENT);
	else
		flat_map_remove(&synthesizer->large, (uint64_t)pid);
	if (!maps.records.count || flat_map_get(&synthesizer->processes, (uint64_t)pid) == hash)
		return;
	flat_map_put(&synthesizer->processes, (uint64_t)pid, hash);
	VECTOR_EACH(mmap, &maps.records)
		compose_mmap(&records, mmap, &origin);
	add_mappings(synthesizer, &records);
}

static void describe_name(struct synthesizer *synthesizer, int32_t pid, int32_t tid, uint64_t time)
{
	AUTO_FREE char *name = procfs_thread_name(synthesizer->host, pid, tid);
	struct record_origin origin = origin_of(synthesizer, pid, tid, time);

	flat_map_put(&synthesizer->threads, (uint64_t)tid, (uint64_t)pid | (name ? 0 : UNSEEN));
	if (name)
		compose_comm(sink_batch(synthesizer->sink),
			     &(struct comm_record){.pid = pid, .tid = tid, .name = name}, &origin);
	else
		VECTOR_PUSH(&synthesizer->missing[0], tid);
}

static bool knows_process(const struct synthesizer *synthesizer, int32_t pid)
{
	return flat_map_get(&synthesizer->processes, (uint64_t)pid);
}

void synthesize_process(struct synthesizer *synthesizer, int32_t pid, bool with_mappings)
{
	struct task_ids tids = {0};

	procfs_threads(synthesizer->host, pid, &tids);
	VECTOR_EACH(tid, &tids) {
		describe_name(synthesizer, pid, *tid, 0);
		if (with_mappings && !knows_process(synthesizer, pid))
			describe_mappings(synthesizer, pid, *tid, 0);
	}
	VECTOR_CLEAR(&tids);
}

void synthesize_thread(struct synthesizer *synthesizer, int32_t pid, int32_t tid, uint64_t time)
{
	describe_name(synthesizer, pid, tid, time);
	describe_mappings(synthesizer, pid, tid, time);
}

void synthesizer_meet(struct synthesizer *synthesizer, int32_t pid, int32_t tid, uint64_t time)
{
	uint64_t entry = flat_map_get(&synthesizer->threads, (uint64_t)tid);

	if (pid > 0 && tid > 0 && (!entry || entry & DOUBTED)) {
		describe_name(synthesizer, pid, tid, time);
		if (!knows_process(synthesizer, pid))
			describe_mappings(synthesizer, pid, tid, time);
	}
	synthesizer->last_tid = tid;
}

static void note_exit(struct synthesizer *synthesizer, int32_t tid)
{
	flat_map_put(&synthesizer->threads, (uint64_t)tid,
		     flat_map_get(&synthesizer->threads, (uint64_t)tid) | EXITED);
	VECTOR_PUSH(&synthesizer->leaving[0], tid);
}

void synthesizer_prepare_fork(struct synthesizer *synthesizer,
			      const struct perf_event_header *record)
{
	struct task_record task;

	if (!task_record_parse(record, &task) || task.pid != task.tid)
		return;

	uint64_t parent = (uint64_t)task.parent_pid, time = composed_time(record);
	/* The records of a child that is older than the loss may be among those lost. */
	bool after_loss = time > synthesizer->last_loss;

	if (after_loss && flat_map_get(&synthesizer->large, parent) == LARGE_STALE) {
		flat_map_remove(&synthesizer->processes, parent);
		describe_mappings(synthesizer, task.parent_pid, task.parent_tid, time);
	}
	if (flat_map_get(&synthesizer->large, parent))
		flat_map_put(&synthesizer->large, (uint64_t)task.pid,
			     after_loss ? LARGE_CURRENT : LARGE_STALE);
	else
		flat_map_remove(&synthesizer->large, (uint64_t)task.pid);
}

void synthesizer_note_task(struct synthesizer *synthesizer, const struct perf_event_header *record)
{
	struct task_record task;

	if (!task_record_parse(record, &task) || task.pid <= 0 || task.tid <= 0)
		return;
	if (record->type == PERF_RECORD_EXIT) {
		note_exit(synthesizer, task.tid);
		return;
	}

	/* A child is known through its parent, or else must be described when it first appears. */
	bool known = !(flat_map_get(&synthesizer->threads, (uint64_t)task.parent_tid) & UNSEEN);

	flat_map_put(&synthesizer->threads, (uint64_t)task.tid,
		     (uint64_t)task.pid | (known ? 0 : DOUBTED));
	if (task.pid == task.tid && known)
		flat_map_put(&synthesizer->processes, (uint64_t)task.pid, 1);
	else if (task.pid == task.tid)
		flat_map_remove(&synthesizer->processes, (uint64_t)task.pid);
}

/* Empties the older list, and makes it the newer. */
static void age(struct task_ids lists[static 2])
{
	struct task_ids older = lists[1];

	older.count = 0;
	lists[1] = lists[0];
	lists[0] = older;
}

static void forget_ended(struct synthesizer *synthesizer)
{
	VECTOR_EACH(tid, &synthesizer->leaving[1]) {
		/* Otherwise a new task has taken over the id. */
		if (!(flat_map_get(&synthesizer->threads, (uint64_t)*tid) & EXITED))
			continue;
		flat_map_remove(&synthesizer->threads, (uint64_t)*tid);
		flat_map_remove(&synthesizer->processes, (uint64_t)*tid);
		flat_map_remove(&synthesizer->large, (uint64_t)*tid);
	}
	age(synthesizer->leaving);
	synthesizer->last_tid = 0;
}

/* They were gone before the last round began, so any EXIT record has been read by now. */
static void end_missing(struct synthesizer *synthesizer, uint64_t time)
{
	VECTOR_EACH(tid, &synthesizer->missing[1]) {
		uint64_t entry = flat_map_get(&synthesizer->threads, (uint64_t)*tid);
		struct task_record task = {.pid = (int32_t)entry, .tid = *tid, .time = time};
		struct record_origin origin = origin_of(synthesizer, task.pid, task.tid, time);

		if (!entry || entry & EXITED || procfs_task_exists(*tid))
			continue;
		compose_task(sink_batch(synthesizer->sink), PERF_RECORD_EXIT, &task, &origin);
		note_exit(synthesizer, *tid);
	}
}

void synthesizer_sweep(struct synthesizer *synthesizer, const struct clock_pair *now)
{
	end_missing(synthesizer, now->time);
	if (now->monotonic >= synthesizer->next_audit) {
		FLAT_MAP_EACH(slot, &synthesizer->threads)
			if (!(slot->value & EXITED) && !procfs_task_exists((int32_t)slot->key))
				VECTOR_PUSH(&synthesizer->missing[0], (int32_t)slot->key);
		synthesizer->next_audit = now->monotonic + AUDIT_INTERVAL;
	}
	age(synthesizer->missing);
	if (now->monotonic >= synthesizer->next_sweep) {
		forget_ended(synthesizer);
		synthesizer->next_sweep = now->monotonic + NS_PER_S;
	}
}
