/* sysfs and procfs trees of machines that are not at hand. Header only, for the fuzz target too. */
#pragma once

#include "common/base/file.h"
#include "common/host/host.h"

#include <errno.h>
#include <libgen.h>

#define PMUS "/sys/bus/event_source/devices/"
#define TRACING "/sys/kernel/tracing/events/"

/* Each entry is "PATH=CONTENTS"; NULL ends them. */
static inline void machine_write(const struct host *host, const char *directory,
				 const char *const *entries)
{
	for (; *entries; entries++) {
		const char *equals = strchr(*entries, '=');
		AUTO_FREE char *path = xasprintf("%s%s%.*s", host->root, directory,
						 (int)(equals - *entries), *entries);
		AUTO_FREE char *copy = xstrdup(path);
		AUTO(error_free)
		struct error *error = directory_make(AT_FDCWD, dirname(copy), 0755);
		AUTO(fclose) FILE *file = fopen(path, "we");

		if (error || !file || fprintf(file, "%s\n", equals + 1) < 0)
			abort();
	}
}

#define MACHINE_WRITE(host, directory, ...)                                                        \
	machine_write(host, directory, (const char *const[]){__VA_ARGS__, NULL})

static inline int machine_open_nothing(const struct perf_event_attr *attr, int pid, int cpu,
				       int group_fd, unsigned long flags)
{
	(void)attr, (void)pid, (void)cpu, (void)group_fd, (void)flags;
	errno = EACCES;
	return -1;
}

/* Eight CPUs with no hardware PMU, a few tracepoints, probes, and a kernel that refuses all. */
static inline struct host *machine_new(void)
{
	char root[] = "/tmp/tracerd-machine-XXXXXX";

	if (!mkdtemp(root))
		abort();

	struct host *host = host_new(root);

	host->open_event = machine_open_nothing;
	MACHINE_WRITE(host, "/sys/devices/system/cpu/", "online=0-7", "possible=0-15");
	MACHINE_WRITE(host, PMUS, "software/type=1", "tracepoint/type=2", "breakpoint/type=5",
		      "kprobe/type=6", "kprobe/format/retprobe=config:0", "uprobe/type=7",
		      "uprobe/format/retprobe=config:0");
	MACHINE_WRITE(
		host, TRACING, "enable=0", "sched/enable=0", "sched/sched_switch/id=301",
		"sched/sched_switch/format=name: sched_switch\nID: 301\nformat:",
		"sched/sched_wakeup/id=302",
		"sched/sched_wakeup/format=name: sched_wakeup\nID: 302\nformat:", "probe/up/id=900",
		"probe/up/format=name: up\nID: 900\nformat:", "rbd/read/id=901",
		"rbd/read/format=name: read\nID: 901\nformat:");
	return host;
}

static inline void machine_destroy(struct host *host)
{
	error_free(directory_remove(AT_FDCWD, host->root));
	host_destroy(host);
}
DEFINE_CLEANUP(struct host, machine_destroy)

static inline void machine_add_x86_core(const struct host *host, const char *directory)
{
	MACHINE_WRITE(host, directory, "format/event=config:0-7", "format/umask=config:8-15",
		      "format/inv=config:23", "format/cmask=config:24-31",
		      "format/ldlat=config1:0-15", "events/cpu-cycles=event=0x3c",
		      "events/instructions=event=0xc0");
}

/* As Alder Lake has them. */
static inline void machine_add_hybrid_cores(const struct host *host)
{
	machine_add_x86_core(host, PMUS "cpu_core/");
	machine_add_x86_core(host, PMUS "cpu_atom/");
	MACHINE_WRITE(host, PMUS, "cpu_core/type=4", "cpu_core/cpus=0-3", "cpu_atom/type=10",
		      "cpu_atom/cpus=4-7", "cpu_core/events/mem-loads=event=0xcd,umask=0x1,ldlat=3",
		      "cpu_atom/events/mem-loads=event=0xd0,umask=0x5,ldlat=3",
		      "cpu_core/events/slots=event=0x00,umask=0x4");
}

/* As Skylake has it. */
static inline void machine_add_intel_pt(const struct host *host)
{
	MACHINE_WRITE(host, PMUS "intel_pt/", "type=8", "nr_addr_filters=2",
		      "max_nonturbo_ratio=34", "tsc_art_ratio=284:2");
	MACHINE_WRITE(host, PMUS "intel_pt/format/", "pt=config:0", "cyc=config:1",
		      "pwr_evt=config:4", "fup_on_ptw=config:5", "mtc=config:9", "tsc=config:10",
		      "noretcomp=config:11", "ptw=config:12", "branch=config:13",
		      "mtc_period=config:14-17", "cyc_thresh=config:19-22",
		      "psb_period=config:24-27", "event=config:31", "notnt=config:55");
	MACHINE_WRITE(host, PMUS "intel_pt/caps/", "mtc=1", "psb_cyc=1", "ptwrite=0",
		      "power_event_trace=0", "mtc_periods=249", "cycle_thresholds=3fff",
		      "psb_periods=3f");
}
