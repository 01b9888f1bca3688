/* What a session traces: tasks, cgroups, or the whole machine. */
#pragma once

#include "common/base/flat_map.h"
#include "daemon/events/target_cgroups.h"

enum target_kind { TARGET_TASKS, TARGET_CGROUP, TARGET_MACHINE };

struct target_thread {
	int32_t pid, tid;
	bool traced; /* else it is only watched, for the mappings that it shares with one that is */
	bool followed; /* what it starts is traced too */
};

struct target_threads {
	struct target_thread *items;
	size_t count, capacity;
};

static inline void target_threads_clear(struct target_threads *threads)
{
	VECTOR_CLEAR(threads);
}

struct target {
	enum target_kind kind;
	const struct host *host;
	const struct session_options *options;
	struct flat_map processes;	   /* the live ones that are followed, by pid */
	struct flat_map existing_children; /* the children that those had at the start, by pid */
	bool escaped; /* the kernel has taken the events away from a process that lives on */
	struct target_cgroups cgroups;
};

struct error *target_open(const struct host *host, const struct session_options *options,
			  struct target **ret) MUST_USE;
void target_destroy(struct target *target);
DEFINE_CLEANUP(struct target, target_destroy)

/* False while none of its units has a cgroup. */
bool target_is_present(const struct target *target);

/* Takes in a new process if its parent is followed. Returns whether the process is followed. */
bool target_note_fork(struct target *target, int32_t parent_pid, int32_t pid);
void target_note_exit(struct target *target, int32_t pid);
/* Makes up for FORK and EXIT records that were never written, or were lost. */
void target_refresh(struct target *target);
/* The children that are not traced because they were there first. */
size_t target_count_existing_children(const struct target *target);

/* These append. The first is for TARGET_TASKS, and the second for one followed process. */
void target_list_threads(const struct target *target, struct target_threads *out);
void target_list_threads_of(const struct target *target, int32_t pid, struct target_threads *out);
void target_list_processes(const struct target *target, struct task_ids *out);
