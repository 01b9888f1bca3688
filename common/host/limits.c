#include "common/host/limits.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/host/auxtrace.h"
#include "common/host/counters.h"

#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define SYSCTL "/proc/sys/kernel/perf_event_"
#define COUNTERS_SHOWN 16

bool host_has_capability(const struct host *host, int capability)
{
	AUTO_FREE char *mask = host_read_field(host, "/proc/self/status", "CapEff");
	AUTO_FREE char *map = host_read(host, "/proc/self/uid_map");

	/* perf asks for capabilities in the first user namespace, which alone maps every id. */
	if (map && !strstr(map, "4294967295"))
		return false;
	return mask && (strtoull(mask, NULL, 16) >> capability & 1);
}

static uint64_t soft_limit(int resource)
{
	struct rlimit limit = {0};

	getrlimit(resource, &limit);
	return limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur;
}

static uint64_t lockable_memory(const struct host *host, int paranoid)
{
	uint64_t limit = soft_limit(RLIMIT_MEMLOCK);
	struct cpu_set online = {0};

	if (paranoid < 0 || limit > INT64_MAX || host_has_capability(host, CAP_IPC_LOCK))
		return UINT64_MAX;
	error_free(host_online_cpus(host, &online));
	return limit + (uint64_t)host_read_number(host, 516, SYSCTL "mlock_kb") * KIB *
			       MAX(cpu_set_count(&online), 1);
}

/* Levels above 2 are a patch of some distributions; other kernels take them for 2. */
static bool opens_on_itself(const struct host *host)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_DUMMY,
				       .disabled = 1,
				       .exclude_kernel = 1};
	AUTO_CLOSE int fd = host->open_event(&attr, 0, -1, -1, 0);

	return fd >= 0 || (errno != EACCES && errno != EPERM);
}

struct host_limits host_read_limits(const struct host *host)
{
	int paranoid = (int)host_read_number(host, 2, SYSCTL "paranoid");
	bool admin = host_has_capability(host, CAP_SYS_ADMIN);
	bool privileged = admin || host_has_capability(host, CAP_PERFMON);
	bool may_open = paranoid <= 2 || admin || opens_on_itself(host);

	return (struct host_limits){
		.paranoid = paranoid,
		.max_sample_rate =
			(uint64_t)host_read_number(host, 100000, SYSCTL "max_sample_rate"),
		.max_stack =
			(uint64_t)host_read_number(host, PERF_MAX_STACK_DEPTH, SYSCTL "max_stack"),
		.lockable = lockable_memory(host, paranoid),
		.descriptors = soft_limit(RLIMIT_NOFILE),
		.may_open = may_open,
		.may_trace_kernel = may_open && (privileged || paranoid <= 1),
		.may_trace_cpus = may_open && (privileged || paranoid <= 0),
		.may_read_tracepoints = may_open && (privileged || paranoid < 0),
		.privileged = privileged,
	};
}

/* Why the kernel refused, without a full stop, and what to do. */
struct explanation {
	enum error_kind kind;
	char cause[160], cure[640];
};

#define SAY(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

static void explain_denial(const struct host_limits *limits, const struct event_spec *event,
			   const struct perf_event_attr *attr, int pid, struct explanation *out)
{
	const char *needs = NULL, *capability = "CAP_PERFMON";
	int level = 0;

	out->kind = ERROR_PERMISSION_DENIED;
	if (event->kind == EVENT_UPROBE || event->kind == EVENT_KPROBE) {
		SAY(out->cause, "probes need CAP_SYS_ADMIN");
		SAY(out->cure, "Run as root, or use the service ('tracectl record --system').");
		return;
	}
	if (!limits->may_open) {
		needs = "all tracing", level = 2, capability = "CAP_SYS_ADMIN";
	} else if (pid == -1 && !limits->may_trace_cpus) {
		needs = "tracing a whole CPU or a cgroup", level = 0;
	} else if (event->kind == EVENT_TRACEPOINT && !limits->may_read_tracepoints) {
		needs = "reading tracepoints", level = -1;
	} else if (!attr->exclude_kernel && !limits->may_trace_kernel) {
		needs = "tracing the kernel", level = 1;
	}
	if (needs) {
		SAY(out->cause, "kernel.perf_event_paranoid is %d, which forbids %s without %s",
		    limits->paranoid, needs, capability);
		SAY(out->cure,
		    "Run as root, use the service ('tracectl record --system'), or run "
		    "'sysctl kernel.perf_event_paranoid=%d'.",
		    level);
	} else if (pid > 0 && !limits->privileged) {
		SAY(out->cause, "this user may not trace task %d", pid);
		SAY(out->cure, "It is another user's, or has changed its privileges. Run as root, "
			       "or use the service.");
	} else {
		SAY(out->cause, "a security policy forbids it");
		SAY(out->cure, "Look for seccomp (as in a container), SELinux, AppArmor or kernel "
			       "lockdown.");
	}
}

static void explain_absence(const struct host *host, struct explanation *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	counters_list_generic(host, &names);

	AUTO_FREE char *present = text_list(&names, COUNTERS_SHOWN);

	SAY(out->cause, "this machine has no such counter");
	if (names.count)
		SAY(out->cure, "It has %s. 'tracectl events' lists all that there is.", present);
	else
		SAY(out->cure,
		    "Like many virtual machines, it has no hardware events. It has "
		    "cpu-clock, page-faults and the others that 'tracectl events' lists.");
}

/* Asks for less and less, to find what the PMU does not take. False if that is something else. */
static bool explain_excess(const struct host *host, const struct event_spec *event, bool cpu_wide,
			   struct explanation *out)
{
	struct event_spec less = *event;

	less.most_precise = true;
	if (counter_fit(host, &less, cpu_wide)) {
		if (less.attr.precise_ip == event->attr.precise_ip)
			return false;
		SAY(out->cause, "its PMU can't sample it that precisely");
		if (less.attr.precise_ip)
			SAY(out->cure, "The most that it takes is ':%.*s', which ':P' chooses.",
			    (int)less.attr.precise_ip, "ppp");
		else
			SAY(out->cure, "It has no precise samples of this event. Drop every 'p'.");
		return true;
	}
	if (!(less.attr.sample_type & PERF_SAMPLE_BRANCH_STACK))
		return false;
	less.attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
	if (counter_fit(host, &less, cpu_wide)) {
		SAY(out->cause, "its PMU can't filter branches in that way");
		SAY(out->cure, "It takes -b, which records every branch.");
		return true;
	}
	less.attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	if (!counter_fit(host, &less, cpu_wide))
		return false;
	SAY(out->cause, "its PMU records no branch stacks");
	SAY(out->cure, "It samples the event without -b and -j. Most virtual machines hide the "
		       "CPU's record of branches.");
	return true;
}

/* For the errors with which a PMU says only that it does not like the attr. */
static void explain_rejection(const struct host *host, const struct host_limits *limits,
			      const struct event_spec *event, const struct perf_event_attr *attr,
			      int pid, int number, struct explanation *out)
{
	out->kind = ERROR_UNSUPPORTED;
	if (attr->freq && attr->sample_freq > limits->max_sample_rate) {
		out->kind = ERROR_INVALID_OPTION;
		SAY(out->cause, "%ju Hz is above the kernel's limit of %ju Hz",
		    (uintmax_t)attr->sample_freq, (uintmax_t)limits->max_sample_rate);
		SAY(out->cure, "Lower the frequency, or raise kernel.perf_event_max_sample_rate.");
	} else if (event->kind == EVENT_BREAKPOINT) {
		SAY(out->cause, "this CPU can't watch that address, length and kind of access");
		SAY(out->cure, "The address must be a multiple of the length, and x86 can't watch "
			       "reads alone: write ':rw'.");
	} else if (event->kind == EVENT_KPROBE || event->kind == EVENT_UPROBE) {
		SAY(out->cause, "the kernel can't put a probe at %s", event->probe_symbol ?: "it");
		SAY(out->cure,
		    event->kind == EVENT_KPROBE
			    ? "Look for the name in /proc/kallsyms; some functions "
			      "can't be probed."
			    : "It must be the start of an instruction in a regular file.");
	} else if (event_is_hardware(event) && explain_excess(host, event, pid < 0, out)) {
		return;
	} else if (event_is_hardware(event) && number == ENOENT) {
		explain_absence(host, out);
	} else if (attr->precise_ip) {
		SAY(out->cause, "its PMU can't sample it that precisely");
		SAY(out->cure, "Drop a 'p', or write ':P' for the most that works.");
	} else if (event_is_hardware(event)) {
		SAY(out->cause, "its PMU can't sample it with these settings");
		SAY(out->cure, "Some PMUs only count, and a group must fit the counters of one "
			       "PMU. cpu-clock always works.");
	} else if (event->aux) {
		SAY(out->cause, "the PMU refuses these terms");
		SAY(out->cure, "'tracectl doctor' shows what this CPU supports.");
	}
}

static void explain(const struct host *host, const struct host_limits *limits,
		    const struct event_spec *event, const struct perf_event_attr *attr, int pid,
		    int cpu, int number, struct explanation *out)
{
	if (number == EACCES || number == EPERM) {
		explain_denial(limits, event, attr, pid, out);
	} else if (number == EMFILE) {
		SAY(out->cause, "the limit of %ju open descriptors is reached",
		    (uintmax_t)limits->descriptors);
		SAY(out->cure, "Raise 'ulimit -n' or LimitNOFILE, or trace a cgroup, which needs "
			       "no descriptors for each thread.");
	} else if (number == ESRCH) {
		SAY(out->cause, "task %d does not exist", pid);
	} else if (number == ENODEV && cpu >= 0) {
		SAY(out->cause, "CPU %d is offline, or lacks the feature", cpu);
	} else if (number == EBUSY && event_is_hardware(event) && !attr->exclude_guest) {
		out->kind = ERROR_BUSY;
		SAY(out->cause, "its PMU is in use, perhaps by a virtual machine that owns it");
		SAY(out->cure, "While one does, only the host can be sampled: write ':H'.");
	} else if (number == EBUSY) {
		out->kind = ERROR_BUSY;
		SAY(out->cause, "%s is in use", event->aux ? event->aux->title : "its PMU");
		SAY(out->cure, "It serves one tracer for each thread, or one for the whole "
			       "machine. Stop the other first.");
	} else if (number == ENOSPC && event->kind == EVENT_BREAKPOINT) {
		SAY(out->cause, "the CPU's breakpoint registers are all taken");
		SAY(out->cure, "Use fewer breakpoints; x86 has four.");
	} else if (number == EOVERFLOW) {
		SAY(out->cause, "the kernel walks at most %ju frames",
		    (uintmax_t)limits->max_stack);
		SAY(out->cure, "Raise kernel.perf_event_max_stack.");
	} else if (number == ENOSYS) {
		out->kind = ERROR_UNSUPPORTED;
		SAY(out->cause, "this kernel has no perf events, or a sandbox hides them");
	} else if (number == EINVAL || number == ENOENT || number == EOPNOTSUPP ||
		   number == EILSEQ || number == EADDRNOTAVAIL) {
		explain_rejection(host, limits, event, attr, pid, number, out);
	}
}

struct error *host_explain_refusal(const struct host *host, const struct event_spec *event,
				   const struct perf_event_attr *attr, int pid, int cpu, int number)
{
	struct host_limits limits = host_read_limits(host);
	struct explanation why = {.kind = ERROR_FAILED};
	char scratch[128];

	SAY(why.cause, "%s", strerror_r(number, scratch, sizeof(scratch)));
	explain(host, &limits, event, attr, pid, cpu, number, &why);

	struct error *error = error_new(why.kind, "Can't open %s: %s.", event->name, why.cause);

	error->number = number;
	return *why.cure ? error_hint(error, "%s", why.cure) : error;
}
