/* The reply of Probe. Wherever it can, a check does what a session would do. */
#include "common/host/probe.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/host/aux_drivers.h"
#include "common/host/cgroup.h"
#include "common/host/counters.h"
#include "common/host/limits.h"
#include "common/host/pmu.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <ctype.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#define USE_SERVICE "Run as root, or use the service."

struct examination {
	const struct host *host;
	struct host_limits limits;
	struct cpu_set online;
	struct buffer detail; /* what a check that passes has to say */
	bool limited;	      /* the check's error leaves the feature partly usable */
};

/* The cause alone, since the name of the event that was tried tells the reader nothing. */
static struct error *refusal(const struct examination *exam, const struct event_spec *event,
			     int pid, int cpu)
{
	struct error *error =
		host_explain_refusal(exam->host, event, &event->attr, pid, cpu, errno);
	AUTO_FREE char *opening = xasprintf("Can't open %s: ", event->name);
	char *cause = xstrdup(text_after(error->message, opening) ?: error->message);

	if (!text_after(cause, "kernel."))
		*cause = (char)toupper((unsigned char)*cause);
	free(error->message);
	error->message = cause;
	return error;
}

/* Opens the first event that the text names, disabled. A pid of -1 means a whole CPU. */
static struct error *open_event(struct examination *exam, const char *text, int pid, int *ret_fd)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs specs = {0};

	TRY(event_parse(exam->host, text, &specs));

	struct event_spec *event = &specs.items[0];
	int cpu = pid < 0 ? cpu_set_next(&exam->online, -1) : -1;

	event->attr.disabled = 1;
	if (!event->aux) {
		event->attr.sample_period = 1000000;
		event->attr.sample_type = event->kind == EVENT_TRACEPOINT ? PERF_SAMPLE_RAW : 0;
	}
	counter_fit(exam->host, event, pid < 0);
	*ret_fd = exam->host->open_event(&event->attr, pid, cpu, -1, 0);
	return *ret_fd < 0 ? refusal(exam, event, pid, cpu) : NULL;
}

static struct error *try_event(struct examination *exam, const char *text, int pid,
			       const char *detail)
{
	AUTO_CLOSE int fd = -1;

	buffer_add_text(&exam->detail, detail);
	return open_event(exam, text, pid, &fd);
}

static struct error *check_sampling(struct examination *exam)
{
	buffer_printf(&exam->detail, "Up to %ju Hz; kernel.perf_event_paranoid is %d.",
		      (uintmax_t)exam->limits.max_sample_rate, exam->limits.paranoid);
	return try_event(exam, "cpu-clock:u", 0, "");
}

static struct error *check_kernel(struct examination *exam)
{
	return try_event(exam, "cpu-clock:k", 0, "Time in the kernel is sampled too.");
}

static struct error *check_machine(struct examination *exam)
{
	return try_event(exam, "cpu-clock:u", -1, "Whole CPUs can be traced.");
}

static struct error *check_other_users(struct examination *exam)
{
	buffer_add_text(&exam->detail, "Their processes and binaries can be read.");
	if (host_has_capability(exam->host, CAP_SYS_PTRACE))
		return NULL;
	return error_hint(
		error_new(ERROR_PERMISSION_DENIED,
			  "Without CAP_SYS_PTRACE, only this user's processes can be read."),
		USE_SERVICE);
}

static struct error *check_cgroups(struct examination *exam)
{
	AUTO_FREE char *root = NULL;

	TRY(host_cgroup_root(exam->host, &root));
	buffer_printf(&exam->detail, "cgroup v2 is at %s.", root);
	return try_event(exam, "cpu-clock:u", -1, "");
}

static struct error *check_counters(struct examination *exam)
{
	AUTO_CLEAR(pmus_clear) struct pmus cores = {0};

	pmus_load_cores(exam->host, &cores);
	buffer_add_text(&exam->detail, "From");
	VECTOR_EACH(pmu, &cores)
		buffer_printf(&exam->detail, "%s %s", pmu == cores.items ? "" : ",", pmu->name);
	return try_event(exam, "cycles:u", 0, ".");
}

static struct error *check_tracepoints(struct examination *exam)
{
	AUTO_FREE char *tracefs = NULL;

	TRY(host_tracefs(exam->host, &tracefs));
	buffer_printf(&exam->detail, "tracefs is at %s.", tracefs);
	return try_event(exam, "sched:sched_process_exec", 0, "");
}

/* Placing a real probe would disturb every process that runs the code. */
static struct error *check_probe(struct examination *exam, const char *text)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs specs = {0};
	struct error *error = event_parse(exam->host, text, &specs);

	if (error)
		return error;

	/* With no name to probe, a kernel that allows probes answers EINVAL or EFAULT. */
	AUTO_CLOSE int fd = exam->host->open_event(&specs.items[0].attr, 0, -1, -1, 0);

	if (fd < 0 && (errno == EACCES || errno == EPERM))
		return refusal(exam, specs.items, 0, -1);
	return NULL;
}

static struct error *check_uprobes(struct examination *exam)
{
	buffer_add_text(&exam->detail, "For uprobe events, and function and slow triggers.");
	return check_probe(exam, "uprobe:/PATH:SYMBOL");
}

static struct error *check_kprobes(struct examination *exam)
{
	buffer_add_text(&exam->detail, "For kprobe events.");
	return check_probe(exam, "kprobe:SYMBOL");
}

static struct error *check_breakpoints(struct examination *exam)
{
	return try_event(exam, "mem:0x1000:w:u", 0, "For mem: events.");
}

static struct error *check_kernel_symbols(struct examination *exam)
{
	AUTO_FREE char *path = xasprintf("%s/proc/kallsyms", exam->host->root);
	AUTO(fclose) FILE *file = fopen(path, "re");
	char line[1024];

	if (!file)
		return error_errno("Can't read /proc/kallsyms");
	buffer_add_text(&exam->detail, "/proc/kallsyms shows addresses.");
	while (fgets(line, sizeof(line), file))
		if (strstr(line, " T ") && strtoull(line, NULL, 16))
			return NULL;
		else if (strstr(line, " T "))
			break;
	return error_hint(error_new(ERROR_PERMISSION_DENIED, "/proc/kallsyms hides its addresses."),
			  "It takes CAP_SYSLOG, and kernel.kptr_restrict below 2.");
}

static struct error *check_kernel_code(struct examination *exam)
{
	AUTO_FREE char *path = xasprintf("%s/proc/kcore", exam->host->root);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	buffer_add_text(&exam->detail, "/proc/kcore is readable, to decode traces of the kernel.");
	if (fd >= 0)
		return NULL;

	const char *needs = errno == ENOENT ? "a kernel with CONFIG_PROC_KCORE"
					    : "CAP_SYS_RAWIO, and no kernel lockdown";

	return error_hint(error_errno("Can't open /proc/kcore"),
			  "Hardware traces of the kernel need %s; those of user code don't.",
			  needs);
}

static struct error *check_locked_memory(struct examination *exam)
{
	uint64_t lockable = exam->limits.lockable;

	buffer_printf(&exam->detail, "%s for buffers.",
		      lockable == UINT64_MAX ? "No limit" : size_format(lockable).text);
	exam->limited = true;
	if (lockable / MAX(cpu_set_count(&exam->online), 1) >= 2 * MIB)
		return NULL;
	return error_hint(error_new(ERROR_FAILED,
				    "Only %s for buffers, so high rates lose samples.",
				    size_format(lockable).text),
			  "Raise 'ulimit -l' or kernel.perf_event_mlock_kb, or use the service.");
}

static struct error *check_bpf(struct examination *exam)
{
	static const char hint[] = "Python's frames and --waits need BPF.";
	AUTO_CLOSE int fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, sizeof(uint32_t),
					   sizeof(uint32_t), 1, NULL);

	if (fd < 0 || libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) != 1)
		return error_hint(error_errno("Can't load a BPF program"), "%s " USE_SERVICE, hint);
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_loop, NULL) != 1)
		return error_hint(error_new(ERROR_UNSUPPORTED, "This kernel's BPF has no loops."),
				  "%s Use Linux 5.17 or later.", hint);
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return error_hint(error_errno("Can't read /sys/kernel/btf/vmlinux"),
				  "%s Use a kernel that has CONFIG_DEBUG_INFO_BTF.", hint);
	buffer_add_text(&exam->detail, "For Python's frames and --waits.");
	return NULL;
}

static struct error *check_pressure(struct examination *exam)
{
	AUTO_FREE char *stalls = host_read(exam->host, "/proc/pressure/cpu");

	if (!stalls)
		return error_hint(error_errno("Can't read /proc/pressure/cpu"),
				  "Pressure triggers need CONFIG_PSI, and perhaps psi=1 at boot.");
	buffer_add_text(&exam->detail, "For pressure triggers.");
	return NULL;
}

static bool converts_counter(int fd)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	struct perf_event_mmap_page *control = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (control == MAP_FAILED)
		return false;

	bool converts = control->cap_user_time_zero;

	munmap(control, size);
	return converts;
}

/* Names the terms that are switches and that this CPU takes. */
static void describe_terms(struct examination *exam, const struct aux_driver *driver)
{
	AUTO_CLEAR(strings_clear) struct strings terms = {0};
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};
	AUTO_CLEAR(buffer_clear) struct buffer lacking = {0};

	error_free(aux_driver_load_pmu(exam->host, driver, &pmu));
	pmu_list_terms(&pmu, &terms);
	buffer_printf(&exam->detail,
		      "%zu address filters. Terms:", aux_address_ranges(exam->host, driver));
	VECTOR_EACH(term, &terms) {
		struct pmu_field field = pmu_field_find(&pmu, *term);
		struct perf_event_attr attr = {0};

		driver->set_defaults(&pmu, &attr);
		pmu_field_set(field, &attr, pmu_field_get(field, &attr) ?: 1);

		AUTO(error_free) struct error *error = driver->check(&pmu, &attr);

		buffer_printf(error && error->kind == ERROR_UNSUPPORTED ? &lacking : &exam->detail,
			      " %s", *term);
	}
	buffer_printf(&exam->detail, "%s%s.", lacking.size ? "; this CPU lacks" : "",
		      buffer_text(&lacking));
}

static struct error *check_aux(struct examination *exam, const struct aux_driver *driver)
{
	AUTO_FREE char *text = xasprintf("%s//u", driver->pmu);
	AUTO_CLOSE int fd = -1, clock_fd = -1;
	struct error *error = open_event(exam, text, 0, &fd);

	if (error) {
		exam->limited = error->kind == ERROR_BUSY;
		return error;
	}
	fd_close(&fd);
	TRY(open_event(exam, "dummy:u", 0, &clock_fd));
	describe_terms(exam, driver);
	if (converts_counter(clock_fd))
		return NULL;
	exam->limited = true;
	return error_hint(error_new(ERROR_UNSUPPORTED,
				    "The TSC is unstable, so a trace's times can't be converted."),
			  "Record without them: --per-thread -e %s/%s/u.", driver->pmu,
			  driver->untimed);
}

/* A machine is not told that it lacks what no machine of its kind has. */
static bool is_worth_checking(const struct host *host, const struct aux_driver *driver,
			      const char *machine)
{
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};
	AUTO(error_free) struct error *absent = aux_driver_load_pmu(host, driver, &pmu);

	return !absent || !driver->only_on_arm || text_equal(machine, "aarch64");
}

static void add_check(struct json_object *checks, struct examination *exam, const char *name,
		      struct error *error)
{
	struct json_object *check = json_object_new_object();
	const char *detail = error ? error->message : buffer_text(&exam->detail);

	/* The parser's errors name the event that was tried, too. */
	if (text_after(detail, "Event '") && strstr(detail, "': "))
		detail = strstr(detail, "': ") + strlen("': ");
	json_set_text(check, "name", name);
	json_set_text(check, "status", !error ? "ok" : exam->limited ? "limited" : "unavailable");
	json_set_text(check, "detail", detail);
	json_set_text(check, "hint", error ? error->hint : NULL);
	json_object_array_add(checks, check);
	error_free(error);
	buffer_clear(&exam->detail);
	exam->limited = false;
}

struct json_object *host_probe(const struct host *host)
{
	static const struct {
		const char *name;
		struct error *(*run)(struct examination *exam);
	} checks[] = {
		{"sampling", check_sampling},
		{"kernel", check_kernel},
		{"kernel-symbols", check_kernel_symbols},
		{"other-users", check_other_users},
		{"whole-machine", check_machine},
		{"cgroups", check_cgroups},
		{"counters", check_counters},
		{"tracepoints", check_tracepoints},
		{"uprobes", check_uprobes},
		{"kprobes", check_kprobes},
		{"breakpoints", check_breakpoints},
		{"bpf", check_bpf},
		{"pressure", check_pressure},
		{"locked-memory", check_locked_memory},
		{"kernel-code", check_kernel_code},
	};
	struct examination exam = {.host = host, .limits = host_read_limits(host)};
	struct json_object *reply = json_object_new_object(), *results = json_object_new_array();
	AUTO_FREE char *model = host_read_field(host, "/proc/cpuinfo", "model name");
	const struct aux_driver *driver;
	struct utsname system;

	error_free(host_online_cpus(host, &exam.online));
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		add_check(results, &exam, checks[i].name, checks[i].run(&exam));
	uname(&system);
	for (size_t i = 0; (driver = aux_driver_at(i)); i++)
		if (is_worth_checking(host, driver, system.machine))
			add_check(results, &exam, driver->pmu, check_aux(&exam, driver));

	AUTO_FREE char *cpus = cpu_set_format(&exam.online);

	json_set_text(reply, "kernel", system.release);
	json_set_text(reply, "cpu", model);
	json_set_text(reply, "cpus", cpus);
	json_set_u64(reply, "uid", geteuid());
	json_set(reply, "checks", results);
	return reply;
}
