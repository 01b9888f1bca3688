#include "daemon/events/target.h"

#include "common/base/file.h"
#include "common/host/cgroup.h"
#include "daemon/events/procfs.h"

#include <errno.h>
#include <sys/inotify.h>
#include <unistd.h>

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

static struct error *open_cgroup(struct target *target, char *path)
{
	free(target->cgroup_path);
	target->cgroup_path = path;
	target->cgroup_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (target->cgroup_fd < 0)
		return error_errno("Can't open the cgroup %s", path);
	/* The root has no such file, and never goes. */
	target->cgroup_events_fd =
		host_open(target->host, target->cgroup_fd, "cgroup.events", O_RDONLY);
	return NULL;
}

/* Only makes the unit's arrival quicker to see than the collector's next look, so it may fail. */
static void watch_slice(const struct target *target, const char *directory, size_t length)
{
	AUTO_FREE char *slice = xstrndup(directory, length);

	if (target->arrival_fd >= 0)
		inotify_add_watch(target->arrival_fd, slice, IN_CREATE | IN_ONLYDIR);
}

struct error *target_look_for_unit(struct target *target)
{
	char *path = NULL;

	TRY(host_unit_directory(target->host, target->options->unit, &path));
	if (!path)
		return NULL;
	watch_slice(target, path, (size_t)(strrchr(path, '/') - path));

	struct error *error = open_cgroup(target, path);

	if (!error || error->number != ENOENT)
		return error;
	error_free(error);
	return NULL;
}

static struct error *open_unit(struct target *target)
{
	AUTO_FREE char *root = NULL;

	TRY(host_cgroup_root(target->host, &root));

	AUTO_FREE char *slice = xasprintf("%s/system.slice", root);

	target->arrival_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	watch_slice(target, slice, strlen(slice));
	return target_look_for_unit(target);
}

struct error *target_open(const struct host *host, const struct session_options *options,
			  struct target **ret)
{
	AUTO(target_destroy) struct target *target = NEW(struct target);

	*target = (struct target){
		.kind = TARGET_MACHINE,
		.host = host,
		.options = options,
		.cgroup_fd = -1,
		.cgroup_events_fd = -1,
		.arrival_fd = -1,
	};
	if (options->pids.count || options->tids.count) {
		target->kind = TARGET_TASKS;
		TRY(check_tasks(target));
		note_existing_children(target);
	} else if (options->unit) {
		target->kind = TARGET_CGROUP;
		TRY(open_unit(target));
	} else if (options->cgroup) {
		char *path;

		target->kind = TARGET_CGROUP;
		TRY(host_cgroup_directory(host, options->cgroup, &path));
		TRY(open_cgroup(target, path));
	}
	*ret = MOVE(target);
	return NULL;
}

void target_destroy(struct target *target)
{
	if (!target)
		return;
	target_drop_cgroup(target);
	fd_close(&target->arrival_fd);
	flat_map_clear(&target->processes);
	flat_map_clear(&target->existing_children);
	free(target->cgroup_path);
	free(target);
}

bool target_is_present(const struct target *target)
{
	return target->kind != TARGET_CGROUP || target->cgroup_fd >= 0;
}

enum cgroup_state target_cgroup_state(const struct target *target)
{
	char text[128] = "";

	if (target->cgroup_events_fd < 0)
		return faccessat(target->cgroup_fd, "cgroup.procs", F_OK, 0) == 0 ? CGROUP_POPULATED
										  : CGROUP_GONE;
	if (pread(target->cgroup_events_fd, text, sizeof(text) - 1, 0) < 0)
		return CGROUP_GONE;
	return strstr(text, "populated 1") ? CGROUP_POPULATED : CGROUP_EMPTY;
}

void target_drop_cgroup(struct target *target)
{
	fd_close(&target->cgroup_fd);
	fd_close(&target->cgroup_events_fd);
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
	if (target->cgroup_fd >= 0)
		procfs_cgroup_processes(target->host, target->cgroup_fd, out);
	FLAT_MAP_EACH(slot, &target->processes)
		VECTOR_PUSH(out, (int32_t)slot->key);
	VECTOR_EACH(tid, &target->options->tids) {
		int32_t pid = procfs_process_of(target->host, *tid);

		if (pid > 0)
			VECTOR_PUSH(out, pid);
	}
}
