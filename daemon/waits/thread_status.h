/* What /proc says of a thread's wait, for where BPF can't be asked. */
#pragma once

#include "common/host/host.h"
#include "common/perfdata/wait.h"

struct thread_status {
	enum wait_state state; /* WAIT_RUNNABLE also for one that runs */
	int32_t cpu;	       /* the last that it ran on */
};

/* False for a thread that has exited. */
bool thread_status_read(const struct host *host, int32_t tid, struct thread_status *ret);
/* As PERF_SAMPLE_CGROUP gives it; 0 when it is not known. */
uint64_t thread_cgroup_id(const struct host *host, int32_t tid);
