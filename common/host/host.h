/*
 * The machine, as sysfs and procfs describe it. A host never changes once made, so any thread may
 * use it; every call reads afresh.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/host/cpu_set.h"

#include <linux/perf_event.h>

/* perf_event_open, with close-on-exec. Returns -1 with errno set. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
	      unsigned long flags);

struct host {
	char *root; /* goes before /sys and /proc: "" for this machine */
	/* How the kernel is asked what it supports: perf_open, unless a test replaces it. */
	int (*open_event)(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
			  unsigned long flags);
	/*
	 * Most readers take a file that they can't read for one that is not there. If this is set,
	 * it gets the first such read that failed for want of descriptors or memory, and the host
	 * is for one thread alone.
	 */
	struct error **shortage;
};

/* NULL is this machine. Reads nothing. */
struct host *host_new(const char *root);
void host_destroy(struct host *host);
DEFINE_CLEANUP(struct host, host_destroy)

/* As openat, with close-on-exec. Like the next two, it takes a whole path and notes a shortage. */
int host_open(const struct host *host, int dir_fd, const char *path, int flags);
/* These append. The text ends in a NUL. False with errno set. */
bool host_read_file(const struct host *host, int dir_fd, const char *path, struct buffer *out);
bool host_list(const struct host *host, int dir_fd, const char *path, struct strings *out);

/* A value below the root, such as "/sys/devices/system/cpu/online", or NULL with errno set. */
char *host_read(const struct host *host, const char *format, ...) PRINTF_LIKE(2);
/* The same as a number, or `fallback`. */
int64_t host_read_number(const struct host *host, int64_t fallback, const char *format, ...)
	PRINTF_LIKE(3);

struct error *host_online_cpus(const struct host *host, struct cpu_set *ret) MUST_USE;
/* Those that are online or could come online. */
struct error *host_possible_cpus(const struct host *host, struct cpu_set *ret) MUST_USE;
/* As in perf.data's CPUID section: "GenuineIntel,6,158,10". NULL when unknown. */
char *host_cpuid(const struct host *host);

/* Where tracefs is mounted and readable, or an error that says how to get it. */
struct error *host_tracefs(const struct host *host, char **ret) MUST_USE;
/*
 * Calls `accept` with each place where a file system of this type is mounted, the root included,
 * and returns the first that it accepts, or NULL.
 */
char *host_find_mount(const struct host *host, const char *type,
		      bool (*accept)(const struct host *host, const char *path));
/* The first value of a "KEY: value" line in a file such as /proc/cpuinfo, or NULL. */
char *host_read_field(const struct host *host, const char *path, const char *key);
