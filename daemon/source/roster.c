#include "daemon/source/roster.h"

#include "common/base/units.h"
#include "daemon/binaries/catalog.h"
#include "daemon/source/procfs.h"

void roster_clear(struct roster *roster)
{
	roster_distrust(roster);
	VECTOR_CLEAR(&roster->leaving[0]);
	VECTOR_CLEAR(&roster->leaving[1]);
}

void roster_distrust(struct roster *roster)
{
	flat_map_clear(&roster->threads);
	flat_map_clear(&roster->processes);
	roster->last_tid = 0;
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

	procfs_maps_read(&maps, pid, tid);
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
	AUTO_FREE char *name = procfs_thread_name(pid, tid);
	struct record_origin origin = origin_of(roster, pid, tid, time);

	flat_map_put(&roster->threads, (uint64_t)tid, 1);
	if (name)
		compose_comm(sink_batch(roster->sink),
			     &(struct comm_record){.pid = pid, .tid = tid, .name = name}, &origin);
	else
		VECTOR_PUSH(&roster->leaving[0], tid);
}

static bool knows_process(const struct roster *roster, int32_t pid)
{
	return flat_map_get(&roster->processes, (uint64_t)pid);
}

void roster_describe_process(struct roster *roster, int32_t pid, bool with_mappings)
{
	struct task_ids tids = {0};

	procfs_threads(pid, &tids);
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
	if (pid > 0 && tid > 0 && !flat_map_get(&roster->threads, (uint64_t)tid)) {
		describe_name(roster, pid, tid, time);
		if (!knows_process(roster, pid))
			describe_mappings(roster, pid, tid, time);
	}
	roster->last_tid = tid;
}

void roster_note_task(struct roster *roster, const struct perf_event_header *record)
{
	struct task_record task;

	if (!task_record_parse(record, &task) || task.tid <= 0)
		return;
	if (record->type == PERF_RECORD_EXIT) {
		VECTOR_PUSH(&roster->leaving[0], task.tid);
		return;
	}
	flat_map_put(&roster->threads, (uint64_t)task.tid, 1);
	if (task.pid == task.tid)
		flat_map_put(&roster->processes, (uint64_t)task.pid, 1);
}

/* Forgetting a new task that has taken over an id only costs another look at /proc. */
void roster_sweep(struct roster *roster, uint64_t now)
{
	if (now < roster->next_sweep)
		return;

	struct task_ids gone = roster->leaving[1];

	VECTOR_EACH(tid, &gone) {
		flat_map_remove(&roster->threads, (uint64_t)*tid);
		flat_map_remove(&roster->processes, (uint64_t)*tid);
	}
	gone.count = 0;
	roster->leaving[1] = roster->leaving[0];
	roster->leaving[0] = gone;
	roster->last_tid = 0;
	roster->next_sweep = now + NS_PER_S;
}
