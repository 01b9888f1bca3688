#include "client/symbols/jit_sources.h"

#include "client/symbols/input_file.h"
#include "common/base/text.h"
#include "common/binaries/jit.h"

#include <inttypes.h>
#include <xxhash.h>

#define STILL_WRITING UINT64_MAX

struct jit_source {
	bool is_dump, read;
	struct build_id key;
	char *path;		 /* where its process wrote it; NULL when only the key is known */
	uint64_t time;		 /* when it was announced */
	uint64_t clock_revision; /* that its times follow */
	struct jit_file file;
};

struct claim {
	struct jit_source *source;
	uint64_t until; /* the fork at which the process parted from it, or STILL_WRITING */
};

/* From a fork or an exec to the next one with the same pid. */
struct jit_process {
	uint64_t born;
	bool inherits;
	VECTOR(struct claim) claims;
	struct jit_process *earlier;
};

void jit_sources_clear(struct jit_sources *sources)
{
	FLAT_MAP_EACH(slot, &sources->files) {
		struct jit_source *source = slot->pointer;

		jit_file_clear(&source->file);
		free(source->path);
		free(source);
	}
	FLAT_MAP_EACH(slot, &sources->processes)
		for (struct jit_process *process = slot->pointer, *earlier; process;
		     process = earlier) {
			earlier = process->earlier;
			VECTOR_CLEAR(&process->claims);
			free(process);
		}
	flat_map_clear(&sources->files);
	flat_map_clear(&sources->processes);
	jit_clock_clear(&sources->clock);
}

static struct jit_process *latest_process(const struct jit_sources *sources, int32_t pid)
{
	return flat_map_get_pointer(&sources->processes, (uint32_t)pid);
}

static struct jit_process *begin_process(struct jit_sources *sources, int32_t pid, uint64_t time)
{
	struct jit_process *process = NEW(struct jit_process);

	*process = (struct jit_process){.born = time, .earlier = latest_process(sources, pid)};
	flat_map_put_pointer(&sources->processes, (uint32_t)pid, process);
	return process;
}

/* A child is also told of its parent's files by the mappings that it has inherited. */
static void add_claim(struct jit_process *process, struct jit_source *source, uint64_t until)
{
	process->inherits |= until != STILL_WRITING;
	VECTOR_EACH(claim, &process->claims)
		if (claim->source == source) {
			claim->until = MIN(claim->until, until);
			return;
		}
	VECTOR_PUSH(&process->claims, (struct claim){source, until});
}

static struct jit_source *source_for(struct jit_sources *sources, uint64_t name, bool is_dump,
				     uint64_t time)
{
	struct jit_source *source = flat_map_get_pointer(&sources->files, name);

	if (!source) {
		source = NEW(struct jit_source);
		*source = (struct jit_source){.is_dump = is_dump, .time = time};
		flat_map_put_pointer(&sources->files, name, source);
	}
	return source;
}

static char *map_path(int32_t pid)
{
	return xasprintf("/tmp/perf-%" PRId32 ".map", pid);
}

/* No module lies at an odd address. */
static uint64_t name_by_pid(int32_t pid)
{
	return (uint64_t)pid << 1 | 1;
}

void jit_sources_add_mapping(struct jit_sources *sources, const struct mmap_record *mmap,
			     const struct module *module, uint64_t time)
{
	const struct build_id *key = &module->build_id;
	bool is_claim = jit_module_is_claim(module), is_dump = jit_module_is_dump(module);

	if (!is_claim && !is_dump && !jit_module_is_memory(module))
		return;

	uint64_t name = key->size ? XXH3_64bits(key->bytes, sizeof(key->bytes))
			: is_dump ? (uintptr_t)module
				  : name_by_pid(mmap->pid);
	struct jit_source *source = source_for(sources, name, is_dump, time);

	source->key = *key;
	if (!source->path && !is_claim)
		source->path = is_dump ? xstrdup(module->path) : map_path(mmap->pid);
	add_claim(latest_process(sources, mmap->pid) ?: begin_process(sources, mmap->pid, 0),
		  source, is_claim && mmap->offset ? mmap->offset : STILL_WRITING);
}

static void add_fork(struct jit_sources *sources, const struct task_record *task, uint64_t time)
{
	/* A process that a file introduces is its own parent. */
	const struct jit_process *parent =
		task->parent_pid == task->pid ? NULL : latest_process(sources, task->parent_pid);
	bool unkeyed = false;

	if (!(parent && parent->claims.count) && !latest_process(sources, task->pid))
		return;

	struct jit_process *child = begin_process(sources, task->pid, time);

	for (size_t i = 0; parent && i < parent->claims.count; i++) {
		const struct claim *claim = &parent->claims.items[i];

		add_claim(child, claim->source, time ? MIN(claim->until, time) : claim->until);
		unkeyed |= !claim->source->key.size;
	}
	if (!unkeyed)
		return;

	/* tracerd announces the child's own map. With perf, only its path can tell. */
	struct jit_source *own = source_for(sources, name_by_pid(task->pid), false, time);

	own->path = own->path ?: map_path(task->pid);
	add_claim(child, own, STILL_WRITING);
}

void jit_sources_add_task(struct jit_sources *sources, const struct perf_event_header *record,
			  uint64_t time)
{
	struct task_record task;
	struct comm_record comm;

	if (record->type == PERF_RECORD_FORK && task_record_parse(record, &task) &&
	    task.pid == task.tid && !task.synthetic)
		add_fork(sources, &task, time);
	if (record->type == PERF_RECORD_COMM && comm_record_parse(record, &comm) && comm.exec &&
	    latest_process(sources, comm.pid))
		begin_process(sources, comm.pid, time);
}

static void warn_of_damage(const char *path, size_t offset)
{
	if (offset != SIZE_MAX)
		input_file_warn(path,
				"is cut short or damaged at byte %zu, so some JIT code has no name",
				offset);
}

static void read_source(struct jit_sources *sources, struct jit_source *source)
{
	struct jit_file *file = &source->file;
	AUTO_FREE char *path = search_store_item(sources->search, &source->key,
						 source->is_dump ? STORE_JIT_DUMP : STORE_JIT_MAP);
	bool by_path = !path && source->path;

	source->read = true;
	if (by_path)
		path = search_stand_in(sources->search, &source->key, source->path)
			       ?: xasprintf("%s%s", sources->search->symfs, source->path);
	if (!path || !input_file_read(path, &file->contents)) {
		/* Most processes with executable memory write no map. */
		if (source->is_dump)
			search_note_missing(sources->search, source->path ?: JIT_CLAIM_DUMP,
					    &(struct build_id){0}, NULL);
		return;
	}
	warn_of_damage(path, source->is_dump ? jitdump_parse(file) : perf_map_parse(file));
	if (by_path && file->codes.count)
		search_note_stand_in(sources->search, &source->key, source->path, path);
	if (source->is_dump && file->codes.count &&
	    !jit_clock_knows(&sources->clock, file->counter_stamps))
		input_file_warn(path,
				"uses another clock than the recording, so code at a reused "
				"address may be misnamed%s",
				file->counter_stamps ? "" : " (perf record -k mono avoids that)");
}

static const struct jit_file *file_of(struct jit_sources *sources, struct jit_source *source)
{
	if (!source->read)
		read_source(sources, source);
	if (source->clock_revision != sources->clock.revision)
		jit_file_set_times(&source->file, &sources->clock,
				   source->is_dump ? source->time : 0);
	source->clock_revision = sources->clock.revision;
	return &source->file;
}

static const struct jit_process *process_at(const struct jit_sources *sources,
					    const struct code_address *at)
{
	const struct jit_process *process = latest_process(sources, at->pid);

	while (process && process->earlier && process->born > jit_time_of(at))
		process = process->earlier;
	return process;
}

/* The nearer relative has the last word, and of one process's files the dump tells more. */
static bool outranks(const struct claim *claim, const struct claim *other)
{
	return claim->until != other->until ? claim->until > other->until
					    : claim->source->is_dump >= other->source->is_dump;
}

struct jit_match jit_sources_find(struct jit_sources *sources, const struct code_address *at,
				  bool dumps_only)
{
	const struct jit_process *process = process_at(sources, at);
	struct jit_match best = {0}, described_late = {0};
	const struct claim *best_claim = NULL;

	for (size_t i = 0; process && i < process->claims.count; i++) {
		const struct claim *claim = &process->claims.items[i];
		struct jit_match match = {.time = MIN(jit_time_of(at), claim->until),
					  .inherited = claim->until != STILL_WRITING};

		if ((dumps_only && !claim->source->is_dump) ||
		    (best_claim && !outranks(claim, best_claim)))
			continue;
		match.file = file_of(sources, claim->source);
		match.version = code_history_find(&match.file->history, at->address, match.time);
		if (!match.version)
			continue;
		/* Until a child describes an address, what it has inherited may be there. */
		if (match.version->time <= match.time || !process->inherits) {
			best = match;
			best_claim = claim;
		} else if (!match.inherited) {
			described_late = match;
		}
	}
	return best_claim ? best : described_late;
}

uint64_t jit_sources_next_change(struct jit_sources *sources, const struct code_address *at)
{
	const struct jit_process *process = process_at(sources, at);
	uint64_t first = UINT64_MAX;

	for (size_t i = 0; process && i < process->claims.count; i++) {
		const struct claim *claim = &process->claims.items[i];

		if (claim->until != STILL_WRITING || (!at->mapping && !claim->source->is_dump))
			continue;

		uint64_t change = code_history_next_change(
			&file_of(sources, claim->source)->history, at->address, jit_time_of(at));

		first = MIN(first, change);
	}
	return first;
}
