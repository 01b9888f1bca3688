#include "daemon/source/roster.h"

#include "common/base/units.h"
#include "daemon/binaries/catalog.h"
#include "daemon/source/procfs.h"

#define AUDIT_INTERVAL (30 * NS_PER_S)

/* A thread's entry is its process's id, with these bits above it. */
#define DOUBTED (1ULL << 32)
#define EXITED (1ULL << 33)

void roster_clear(struct roster *roster)
{
	flat_map_clear(&roster->threads);
	flat_map_clear(&roster->processes);
	for (size_t i = 0; i < 2; i++) {
		VECTOR_CLEAR(&roster->leaving[i]);
		VECTOR_CLEAR(&roster->missing[i]);
	}
}

void roster_distrust(struct roster *roster)
{
	FLAT_MAP_EACH(slot, &roster->threads)
		slot->value |= DOUBTED;
	flat_map_clear(&roster->processes);
	roster->last_tid = 0;
	roster->next_audit = 0;
}

static struct record_origin origin_of(const struct roster *roster, int32_t pid, int32_t tid,
				      uint64_t time)
{
	return (struct record_origin){
		.id = roster->sideband_id, .time = time, .pid = pid, .tid = tid};
}

static void add_mappings(struct roster *roster, const struct buffer *records)
{
	for (size_t at = 0; at < records->size;) {
		const struct perf_event_header *record = (const void *)(records->data + at);

		buffer_add(sink_batch(roster->sink), record, record->size);
		sink_notice_mapping(roster->sink, record);
		at += record->size;
	}
}

void roster_describe_kernel(struct roster *roster)
{
	AUTO_CLEAR(buffer_clear) struct buffer records = {0};
	struct record_origin origin = origin_of(roster, -1, 0, 0);

	kernel_compose_mappings(&records, &origin);
	add_mappings(roster, &records);
}

static void describe_mappings(struct roster *roster, int32_t pid, int32_t tid, uint64_t time)
{
	AUTO_CLEAR(procfs_maps_clear)
	struct procfs_maps maps = {.with_data = roster->with_data_mappings};
	AUTO_CLEAR(buffer_clear) struct buffer records = {0};
	struct record_origin origin = origin_of(roster, pid, tid, time);
	uint64_t hash = 0;

	procfs_maps_read(roster->host, &maps, pid, tid);
	VECTOR_EACH(mmap, &maps.records)
		hash = hash_u64(hash_u64(hash_u64(hash + mmap->start) + mmap->length) +
				mmap->inode);
	hash |= 1;
	if (!maps.records.count || flat_map_get(&roster->processes, (uint64_t)pid) == hash)
		return;
	flat_map_put(&roster->processes, (uint64_t)pid, hash);
	VECTOR_EACH(mmap, &maps.records)
		compose_mmap(&records, mmap, &origin);
	add_mappings(roster, &records);
}

static void describe_name(struct roster *roster, int32_t pid, int32_t tid, uint64_t time)
{
	AUTO_FREE char *name = procfs_thread_name(roster->host, pid, tid);
	struct record_origin origin = origin_of(roster, pid, tid, time);

	flat_map_put(&roster->threads, (uint64_t)tid, (uint64_t)pid);
	if (name)
		compose_comm(sink_batch(roster->sink),
			     &(struct comm_record){.pid = pid, .tid = tid, .name = name}, &origin);
	else
		VECTOR_PUSH(&roster->missing[0], tid);
}

static bool knows_process(const struct roster *roster, int32_t pid)
{
	return flat_map_get(&roster->processes, (uint64_t)pid);
}

void roster_describe_process(struct roster *roster, int32_t pid, bool with_mappings)
{
	struct task_ids tids = {0};

	procfs_threads(roster->host, pid, &tids);
	VECTOR_EACH(tid, &tids) {
		describe_name(roster, pid, *tid, 0);
		if (with_mappings && !knows_process(roster, pid))
			describe_mappings(roster, pid, *tid, 0);
	}
	VECTOR_CLEAR(&tids);
}

void roster_describe_thread(struct roster *roster, int32_t pid, int32_t tid, uint64_t time)
{
	describe_name(roster, pid, tid, time);
	describe_mappings(roster, pid, tid, time);
}

void roster_meet(struct roster *roster, int32_t pid, int32_t tid, uint64_t time)
{
	uint64_t entry = flat_map_get(&roster->threads, (uint64_t)tid);

	if (pid > 0 && tid > 0 && (!entry || entry & DOUBTED)) {
		describe_name(roster, pid, tid, time);
		if (!knows_process(roster, pid))
			describe_mappings(roster, pid, tid, time);
	}
	roster->last_tid = tid;
}

static void note_exit(struct roster *roster, int32_t tid)
{
	flat_map_put(&roster->threads, (uint64_t)tid,
		     flat_map_get(&roster->threads, (uint64_t)tid) | EXITED);
	VECTOR_PUSH(&roster->leaving[0], tid);
}

void roster_note_task(struct roster *roster, const struct perf_event_header *record)
{
	struct task_record task;

	if (!task_record_parse(record, &task) || task.pid <= 0 || task.tid <= 0)
		return;
	if (record->type == PERF_RECORD_EXIT) {
		note_exit(roster, task.tid);
		return;
	}
	flat_map_put(&roster->threads, (uint64_t)task.tid, (uint64_t)task.pid);
	if (task.pid == task.tid)
		flat_map_put(&roster->processes, (uint64_t)task.pid, 1);
}

/* Empties the older list, and makes it the newer. */
static void age(struct task_ids lists[static 2])
{
	struct task_ids older = lists[1];

	older.count = 0;
	lists[1] = lists[0];
	lists[0] = older;
}

static void forget_ended(struct roster *roster)
{
	VECTOR_EACH(tid, &roster->leaving[1]) {
		/* Otherwise a new task has taken over the id. */
		if (!(flat_map_get(&roster->threads, (uint64_t)*tid) & EXITED))
			continue;
		flat_map_remove(&roster->threads, (uint64_t)*tid);
		flat_map_remove(&roster->processes, (uint64_t)*tid);
	}
	age(roster->leaving);
	roster->last_tid = 0;
}

/* They were gone before the last round began, so any EXIT record has been read by now. */
static void end_missing(struct roster *roster, uint64_t time)
{
	VECTOR_EACH(tid, &roster->missing[1]) {
		uint64_t entry = flat_map_get(&roster->threads, (uint64_t)*tid);
		struct task_record task = {.pid = (int32_t)entry, .tid = *tid, .time = time};
		struct record_origin origin = origin_of(roster, task.pid, task.tid, time);

		if (!entry || entry & EXITED || procfs_task_exists(*tid))
			continue;
		compose_task(sink_batch(roster->sink), PERF_RECORD_EXIT, &task, &origin);
		note_exit(roster, *tid);
	}
}

void roster_sweep(struct roster *roster, const struct clock_pair *now)
{
	end_missing(roster, now->time);
	if (now->monotonic >= roster->next_audit) {
		FLAT_MAP_EACH(slot, &roster->threads)
			if (!(slot->value & EXITED) && !procfs_task_exists((int32_t)slot->key))
				VECTOR_PUSH(&roster->missing[0], (int32_t)slot->key);
		roster->next_audit = now->monotonic + AUDIT_INTERVAL;
	}
	age(roster->missing);
	if (now->monotonic >= roster->next_sweep) {
		forget_ended(roster);
		roster->next_sweep = now->monotonic + NS_PER_S;
	}
}
