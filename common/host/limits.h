/* What the kernel lets this process trace, and why it refuses. */
#pragma once

#include "common/host/event.h"
#include "common/host/host.h"

struct host_limits {
	int paranoid;
	uint64_t max_sample_rate; /* Hz */
	uint64_t max_stack;	  /* frames in a call chain that the kernel walks */
	/* Bytes of buffers that the user may map, across all sessions; UINT64_MAX: no limit. */
	uint64_t lockable;
	uint64_t descriptors; /* the soft limit */
	/* What the paranoid level and the capabilities allow together. */
	bool may_open, may_trace_kernel, may_trace_cpus, may_read_tracepoints;
	bool privileged; /* by CAP_PERFMON or CAP_SYS_ADMIN */
};

struct host_limits host_read_limits(const struct host *host);
/* Whether this process has the capability, such as CAP_PERFMON. */
bool host_has_capability(const struct host *host, int capability);

/*
 * The cause and the cure for a perf_event_open that failed with errno `number`, which the error
 * keeps. `attr` is what was passed, and `pid` is -1 for a whole CPU or a cgroup.
 */
struct error *host_explain_refusal(const struct host *host, const struct event_spec *event,
				   const struct perf_event_attr *attr, int pid, int cpu,
				   int number) ERROR_RESULT;
