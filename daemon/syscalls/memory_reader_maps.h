/* What the daemon tells memory_reader.bpf.c, through its maps. */
#pragma once

#include "common/syscalls/events.h"

#define TRACED_TASKS_MAX 16384
#define TRACED_CGROUPS_MAX 64

struct reader_target {
	uint32_t pid_namespace; /* the inode of the daemon's, in which `traced` has its ids */
	uint32_t cgroup_count;
	uint32_t whole_machine;
};

/* The values of `traced`. */
enum { TRACED_THREAD = 1, TRACED_PROCESS = 2 };

/* By number, and SYSCALL_NUMBERS further on for a 32-bit caller. */
struct call_captures {
	struct capture arguments[SYSCALL_ARGUMENTS];
	uint32_t selected;
};
