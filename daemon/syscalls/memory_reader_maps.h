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

/* The keys of `captures`: a call's number, or socketcall's first argument, after one of these. */
enum {
	NATIVE_CALLS = 0,
	COMPAT_CALLS = SYSCALL_NUMBERS,
	SOCKET_CALLS = 2 * SYSCALL_NUMBERS,
	CAPTURES_END = SOCKET_CALLS + 32,
};

struct call_captures {
	struct capture arguments[SYSCALL_ARGUMENTS];
	uint16_t selected, is_socketcall;
};
