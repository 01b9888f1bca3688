#include "daemon/events/target.h"

#include "daemon/events/procfs.h"

static struct error *check_tasks(struct target *target)
{
	VECTOR_EACH(pid, &target->options->pids) {
		int32_t process = procfs_process_of(target->host, *pid);

		if (process < 0)
			return error_hint(
				error_new(ERROR_INVALID_OPTION, "No process has the id %d.", *pid),
				"It may have ended; 'pgrep NAME' gives a running one's id.");
		if (process != *pid)
			return error_hint(error_new(ERROR_INVALID_OPTION,
						    "%d is a thread of process %d, not a process.",
						    *pid, process),
					  "Use --tid %d, or --pid %d.", *pid, process);
		flat_map_put(&target->processes, (uint64_t)*pid, 1);
	}
	VECTOR_EACH(tid, &target->options->tids)
		if (procfs_process_of(target->host, *tid) < 0)
			return error_hint(
				error_new(ERROR_INVALID_OPTION, "No thread has the id %d.", *tid),
				"It may have ended; 'ps -T -p PID' lists a process's threads.");
	return NULL;
}

static void note_existing_children(struct target *target)
{
	struct task_ids children = {0};

	VECTOR_EACH(pid, &target->options->pids)
		procfs_process_children(target->host, *pid, &children);
	VECTOR_EACH(child, &children)
		flat_map_put(&target->existing_children, (uint64_t)*child, 1);
	VECTOR_CLEAR(&children);
}

struct error *target_open(const struct host *host, const struct session_options *options,
			  struct target **ret)
{
	AUTO(target_destroy) struct target *target = NEW(struct target);

	*target = (struct target){
		.kind = TARGET_MACHINE,
		.host = host,
		.options = options,
		.cgroups = TARGET_CGROUPS_NONE,
	};
	if (options->pids.count || options->tids.count) {
		target->kind = TARGET_TASKS;
		TRY(check_tasks(target));
		if (options->children)
			target_refresh(target);
		else
			note_existing_children(target);
	} else if (session_options_have_cgroups(options) || session_options_have_units(options)) {
		target->kind = TARGET_CGROUP;
		TRY(target_cgroups_open(&target->cgroups, host, options));
	}
	*ret = MOVE(target);
	return NULL;
}

void target_destroy(struct target *target)
{
	if (!target)
		return;
	target_cgroups_clear(&target->cgroups);
	flat_map_clear(&target->processes);
	flat_map_clear(&target->existing_children);
	free(target);
}

bool target_is_present(const struct target *target)
{
	return target->kind != TARGET_CGROUP || target_cgroups_count_traced(&target->cgroups);
}

bool target_note_fork(struct target *target, int32_t parent_pid, int32_t pid)
{
	/* Without single threads among the targets, every task that reports is followed. */
	if (target->kind != TARGET_TASKS ||
	    (target->options->tids.count &&
	     !flat_map_get(&target->processes, (uint64_t)parent_pid)))
		return false;
	flat_map_put(&target->processes, (uint64_t)pid, 1);
	return true;
}

void target_note_exit(struct target *target, int32_t pid)
{
	/* Running such a program costs a process its events, and leaves an EXIT record. */
	if (!target->escaped && flat_map_get(&target->processes, (uint64_t)pid))
		target->escaped = procfs_runs_set_id_program(target->host, pid);
	flat_map_remove(&target->processes, (uint64_t)pid);
}

void target_refresh(struct target *target)
{
	struct task_ids pids = {0}, children = {0};

	FLAT_MAP_EACH(slot, &target->processes)
		VECTOR_PUSH(&pids, (int32_t)slot->key);
	for (size_t i = 0; i < pids.count; i++) {
		children.count = 0;
		procfs_process_children(target->host, pids.items[i], &children);
		if (!procfs_task_exists(pids.items[i]))
			flat_map_remove(&target->processes, (uint64_t)pids.items[i]);
		VECTOR_EACH(child, &children) {
			if (flat_map_get(&target->existing_children, (uint64_t)*child) ||
			    flat_map_get(&target->processes, (uint64_t)*child))
				continue;
			flat_map_put(&target->processes, (uint64_t)*child, 1);
			VECTOR_PUSH(&pids, *child);
		}
	}
	VECTOR_CLEAR(&pids);
	VECTOR_CLEAR(&children);
}

size_t target_count_existing_children(const struct target *target)
{
	size_t count = 0;

	FLAT_MAP_EACH(slot, &target->existing_children)
		count += !flat_map_get(&target->processes, slot->key);
	return count;
}

static void add_threads(const struct target *target, int32_t pid, bool followed,
			struct target_threads *out)
{
	struct task_ids tids = {0};

	procfs_threads(target->host, pid, &tids);
	VECTOR_EACH(tid, &tids)
		VECTOR_PUSH(out, (struct target_thread){pid, *tid, followed, followed});
	VECTOR_CLEAR(&tids);
}

void target_list_threads_of(const struct target *target, int32_t pid, struct target_threads *out)
{
	add_threads(target, pid, true, out);
}

/* A thread may be listed twice; its first entry is the one that counts. */
void target_list_threads(const struct target *target, struct target_threads *out)
{
	FLAT_MAP_EACH(slot, &target->processes)
		add_threads(target, (int32_t)slot->key, true, out);

	size_t first = out->count;

	VECTOR_EACH(tid, &target->options->tids) {
		int32_t pid = procfs_process_of(target->host, *tid);

		if (pid > 0)
			VECTOR_PUSH(out, (struct target_thread){
						 .pid = pid, .tid = *tid, .traced = true});
	}
	for (size_t i = first, past = out->count; i < past; i++)
		add_threads(target, out->items[i].pid, false, out);
}

void target_list_processes(const struct target *target, struct task_ids *out)
{
	if (target->kind == TARGET_MACHINE)
		procfs_processes(target->host, out);
	VECTOR_EACH(cgroup, &target->cgroups)
		if (cgroup->traced)
			procfs_cgroup_processes(target->host, cgroup->fd, out);
	FLAT_MAP_EACH(slot, &target->processes)
		VECTOR_PUSH(out, (int32_t)slot->key);
	VECTOR_EACH(tid, &target->options->tids) {
		int32_t pid = procfs_process_of(target->host, *tid);

		if (pid > 0)
			VECTOR_PUSH(out, pid);
	}
}
