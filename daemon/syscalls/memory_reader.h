/*
 * Gives the event `syscalls` the paths and other memory behind each call's arguments. A BPF
 * program copies them during the call, since a later read could see what has replaced them.
 */
#pragma once

#include "common/base/error.h"
#include "common/protocol/options.h"

struct memory_reader;

/* The ids are those of the tracepoints. It reads nothing until it is aimed. */
struct error *memory_reader_load(const char *selection, uint64_t enter_id, uint64_t exit_id,
				 struct memory_reader **ret) MUST_USE;
void memory_reader_destroy(struct memory_reader *reader);
DEFINE_CLEANUP(struct memory_reader, memory_reader_destroy)

/* Whose calls are read. With neither tasks nor cgroups, it is everybody's. */
struct memory_reader_target {
	bool of_tasks;
	const struct task_ids *processes, *threads; /* the children of the first are followed */
	const int *cgroup_fds;
	size_t cgroup_count;
};

/* May be repeated, when the target has more tasks or another cgroup. */
struct error *memory_reader_aim(struct memory_reader *reader,
				const struct memory_reader_target *target) MUST_USE;
/* Where the samples go that are made on this CPU: a bpf-output event. */
struct error *memory_reader_set_output(struct memory_reader *reader, int cpu, int event_fd)
	MUST_USE;
