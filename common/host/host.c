#include "common/host/host.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <errno.h>
#include <mntent.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FILE_SIZE_MOST (256 * MIB)

DEFINE_CLEANUP(FILE, endmntent)

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
	      unsigned long flags)
{
	/* The kernel writes to the attr when it finds it too large. */
	struct perf_event_attr copy = *attr;

	copy.size = copy.size ?: sizeof(copy);
	return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, group_fd,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

struct host *host_new(const char *root)
{
	struct host *host = NEW(struct host);

	host->root = xstrdup(root ?: "");
	host->open_event = perf_open;
	return host;
}

void host_destroy(struct host *host)
{
	if (!host)
		return;
	free(host->root);
	free(host);
}

/* After a failure. Keeps errno. */
static void note_failure(const struct host *host, const char *path)
{
	int number = errno;

	if (host->shortage && !*host->shortage &&
	    (number == EMFILE || number == ENFILE || number == ENOMEM))
		*host->shortage = error_errno("Can't read %s", path);
	errno = number;
}

static bool went_well(const struct host *host, const char *path, struct error *error)
{
	if (!error)
		return true;

	int number = error->number;

	error_free(error);
	errno = number;
	note_failure(host, path);
	return false;
}

int host_open(const struct host *host, int dir_fd, const char *path, int flags)
{
	int fd = openat(dir_fd, path, flags | O_CLOEXEC);

	if (fd < 0)
		note_failure(host, path);
	return fd;
}

bool host_read_file(const struct host *host, int dir_fd, const char *path, struct buffer *out)
{
	struct error *error = file_read(dir_fd, path, FILE_SIZE_MOST, out);

	buffer_text(out);
	return went_well(host, path, error);
}

bool host_list(const struct host *host, int dir_fd, const char *path, struct strings *out)
{
	return went_well(host, path, directory_list(dir_fd, path, out));
}

static __attribute__((format(printf, 2, 0))) char *read_value(const struct host *host,
							      const char *format, va_list arguments)
{
	AUTO_FREE char *below = xvasprintf(format, arguments);
	AUTO_FREE char *path = xasprintf("%s%s", host->root, below);
	char *value = file_read_value(AT_FDCWD, path);

	if (!value)
		note_failure(host, path);
	return value;
}

char *host_read(const struct host *host, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *value = read_value(host, format, arguments);
	va_end(arguments);
	return value;
}

int64_t host_read_number(const struct host *host, int64_t fallback, const char *format, ...)
{
	va_list arguments;
	char *end;

	va_start(arguments, format);
	AUTO_FREE char *text = read_value(host, format, arguments);
	va_end(arguments);
	if (!text)
		return fallback;

	int64_t number = strtoll(text, &end, 10);

	return end == text ? fallback : number;
}

char *host_read_field(const struct host *host, const char *path, const char *key)
{
	AUTO_FREE char *whole_path = xasprintf("%s%s", host->root, path);
	AUTO(fclose) FILE *file = fopen(whole_path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	if (!file)
		note_failure(host, whole_path);
	while (file && getline(&line, &capacity, file) > 0) {
		char *colon = strchr(line, ':');

		if (!colon)
			continue;
		*colon = '\0';
		if (text_equal(text_trim(line), key))
			return xstrdup(text_trim(colon + 1));
	}
	return NULL;
}

static struct error *read_cpus(const struct host *host, const char *which, struct cpu_set *ret)
{
	AUTO_FREE char *text = host_read(host, "/sys/devices/system/cpu/%s", which);

	if (!text)
		return error_errno("Can't read /sys/devices/system/cpu/%s", which);
	return cpu_set_parse(text, ret);
}

struct error *host_online_cpus(const struct host *host, struct cpu_set *ret)
{
	return read_cpus(host, "online", ret);
}

struct error *host_possible_cpus(const struct host *host, struct cpu_set *ret)
{
	return read_cpus(host, "possible", ret);
}

char *host_cpuid(const struct host *host)
{
	static const char *const keys[] = {"vendor_id", "cpu family", "model", "stepping"};
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		AUTO_FREE char *value = host_read_field(host, "/proc/cpuinfo", keys[i]);

		if (!value)
			return host_read(host, "/sys/devices/system/cpu/cpu0/regs/identification/"
					       "midr_el1");
		buffer_printf(&text, "%s%s", i ? "," : "", value);
	}
	return buffer_take(&text);
}

char *host_find_mount(const struct host *host, const char *type,
		      bool (*accept)(const struct host *host, const char *path))
{
	AUTO_FREE char *table = xasprintf("%s/proc/self/mounts", host->root);
	AUTO(endmntent) FILE *mounts = setmntent(table, "re");
	struct mntent mount;
	char line[8192];

	if (!mounts)
		note_failure(host, table);
	while (mounts && getmntent_r(mounts, &mount, line, sizeof(line))) {
		if (!text_equal(mount.mnt_type, type))
			continue;

		AUTO_FREE char *path = xasprintf("%s%s", host->root, mount.mnt_dir);

		if (!accept || accept(host, path))
			return MOVE(path);
	}
	return NULL;
}

/* Opening, unlike access(), honours the capabilities of a service that is not root. */
static bool has_readable_events(const struct host *host, const char *path)
{
	AUTO_FREE char *events = xasprintf("%s/events", path);
	AUTO_CLOSE int fd = host_open(host, AT_FDCWD, events, O_RDONLY | O_DIRECTORY);

	return fd >= 0;
}

struct error *host_tracefs(const struct host *host, char **ret)
{
	static const char *const usual[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
		AUTO_FREE char *path = xasprintf("%s%s", host->root, usual[i]);

		if (has_readable_events(host, path)) {
			*ret = MOVE(path);
			return NULL;
		}
	}
	*ret = host_find_mount(host, "tracefs", has_readable_events);
	if (*ret)
		return NULL;

	AUTO_FREE char *closed = host_find_mount(host, "tracefs", NULL);

	if (closed)
		return error_hint(
			error_new(ERROR_PERMISSION_DENIED,
				  "Tracepoints need tracefs, and this user can't read %s.", closed),
			"Run as root or with CAP_DAC_READ_SEARCH, or use the service.");
	return error_hint(
		error_new(ERROR_UNSUPPORTED, "Tracepoints need tracefs, which is not mounted."),
		"As root, run 'mount -t tracefs tracefs /sys/kernel/tracing'.");
}
