/* What /proc says about tasks. A task may be gone at any moment, which gives empty results. */
#pragma once

#include "common/base/buffer.h"
#include "common/host/host.h"
#include "common/host/task_stat.h"
#include "common/perfdata/record.h"
#include "common/protocol/options.h"

/* These append. */
void procfs_processes(const struct host *host, struct task_ids *out);
void procfs_threads(const struct host *host, int32_t pid, struct task_ids *out);
void procfs_children(const struct host *host, int32_t pid, int32_t tid, struct task_ids *out);
void procfs_process_children(const struct host *host, int32_t pid, struct task_ids *out);
/* The processes of a cgroup and its descendants. */
void procfs_cgroup_processes(const struct host *host, int cgroup_fd, struct task_ids *out);

/* The process that a thread belongs to, or -1. */
int32_t procfs_process_of(const struct host *host, int32_t tid);
bool procfs_stat(const struct host *host, int32_t tid, struct task_stat *ret);
bool procfs_task_exists(int32_t tid);
/* Whether the process lives, and runs a program that gave it another user or group. */
bool procfs_runs_set_id_program(const struct host *host, int32_t pid);
/* The caller frees these. NULL when unknown. */
char *procfs_thread_name(const struct host *host, int32_t pid, int32_t tid);
char *procfs_cgroup_of(const struct host *host, int32_t pid);

/* The executable mappings of a process. The records point into `text`. */
struct procfs_maps {
	bool with_data; /* set by the caller: also those that are not executable */
	/* It has very many, so neighbouring ones of anonymous code are given as one. */
	bool is_large;
	struct buffer text;
	VECTOR(struct mmap_record) records;
};

/* Reads through the thread, since a leader that has exited shows no mappings. */
void procfs_maps_read(const struct host *host, struct procfs_maps *maps, int32_t pid, int32_t tid);
void procfs_maps_clear(struct procfs_maps *maps);
