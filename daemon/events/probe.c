#include "daemon/events/probe.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define GROUP_PREFIX "tracerd_"

struct probe {
	int file_fd;	 /* -1 for the kernel */
	char *name;	 /* a path that leads to file_fd, or a kernel symbol; NULL for an address */
	uint64_t offset; /* in the file or from the symbol, or the address */
	int list_fd;	 /* tracefs's list of probes, once this one is in it; else -1 */
	uint64_t tracepoint;
};

/* Opening this file with O_TRUNC would delete everybody's probes. */
static int open_list(const struct host *host, const char *tracefs, enum event_kind kind)
{
	AUTO_FREE char *path =
		xasprintf("%s/%cprobe_events", tracefs, kind == EVENT_UPROBE ? 'u' : 'k');

	return host_open(host, AT_FDCWD, path, O_RDWR | O_APPEND);
}

bool probe_can_be_defined(const struct host *host, enum event_kind kind)
{
	AUTO_FREE char *tracefs = NULL;
	AUTO(error_free) struct error *error = host_tracefs(host, &tracefs);
	AUTO_CLOSE int fd = error ? -1 : open_list(host, tracefs, kind);

	return fd >= 0;
}

static struct probe *probe_new(int file_fd, char *name, uint64_t offset)
{
	struct probe *probe = NEW(struct probe);

	*probe = (struct probe){.file_fd = file_fd, .name = name, .offset = offset, .list_fd = -1};
	return probe;
}

struct error *probe_in_file(int file_fd, uint64_t offset, struct probe **ret)
{
	int fd = fcntl(file_fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return error_errno("Can't hold the file to probe");
	*ret = probe_new(fd, xasprintf("/proc/self/fd/%d", fd), offset);
	return NULL;
}

struct error *probe_in_kernel(const char *symbol, struct probe **ret)
{
	size_t length = strcspn(symbol, "+ \t\n#:");
	uint64_t offset = 0;

	if (text_to_u64(symbol, &offset))
		*ret = probe_new(-1, NULL, offset);
	else if (!symbol[length] ||
		 (symbol[length] == '+' && text_to_u64(symbol + length + 1, &offset)))
		*ret = probe_new(-1, xstrndup(symbol, length), offset);
	else
		return error_hint(
			error_new(ERROR_INVALID_OPTION, "'%s' is no place in the kernel.", symbol),
			"Write SYMBOL, SYMBOL+OFFSET or an address.");
	return NULL;
}

/* The descriptor's number tells this process's probes apart. */
static char *event_name(const struct probe *probe)
{
	return xasprintf(GROUP_PREFIX "%d/probe%d", getpid(), probe->list_fd);
}

/* The kernel refuses while any event uses the probe. */
static bool undefine(int list_fd, const char *name, size_t length)
{
	AUTO_FREE char *command = xasprintf("-:%.*s\n", (int)length, name);

	return write(list_fd, command, strlen(command)) >= 0 || errno != EBUSY;
}

void probe_destroy(struct probe *probe)
{
	if (!probe)
		return;
	if (probe->list_fd >= 0) {
		AUTO_FREE char *name = event_name(probe);

		/* A task that is exiting gives up its inherited copy a moment late. */
		for (int tries = 0; tries < 50 && !undefine(probe->list_fd, name, strlen(name));
		     tries++)
			usleep(10000);
	}
	fd_close(&probe->list_fd);
	fd_close(&probe->file_fd);
	free(probe->name);
	free(probe);
}

/* A definition outlives a daemon that was killed. It does nothing, but it holds its file. */
static void undefine_orphans(int list_fd)
{
	AUTO_CLEAR(buffer_clear) struct buffer list = {0};
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", list_fd);

	error_free(file_read(AT_FDCWD, path, 16 * MIB, &list));
	for (const char *at = buffer_text(&list); (at = strstr(at, ":" GROUP_PREFIX));) {
		const char *name = ++at;
		pid_t owner = (pid_t)strtol(name + strlen(GROUP_PREFIX), NULL, 10);

		if (owner > 0 && kill(owner, 0) < 0 && errno == ESRCH)
			undefine(list_fd, name, strcspn(name, " \n"));
	}
}

static char *place_text(const struct probe *probe)
{
	if (probe->file_fd >= 0)
		return xasprintf("%s:0x%" PRIx64, probe->name, probe->offset);
	return probe->name ? xasprintf("%s+%" PRIu64, probe->name, probe->offset)
			   : xasprintf("0x%" PRIx64, probe->offset);
}

struct error *probe_define(struct probe *probe, const struct host *host, bool on_return)
{
	AUTO_FREE char *tracefs = NULL;

	TRY(host_tracefs(host, &tracefs));
	probe->list_fd =
		open_list(host, tracefs, probe->file_fd >= 0 ? EVENT_UPROBE : EVENT_KPROBE);
	if (probe->list_fd < 0)
		return error_errno("Can't define a probe in %s", tracefs);

	AUTO_FREE char *name = event_name(probe);
	AUTO_FREE char *place = place_text(probe);
	AUTO_FREE char *command = xasprintf("%c:%s %s\n", on_return ? 'r' : 'p', name, place);
	AUTO_FREE char *id_path = xasprintf("%s/events/%s/id", tracefs, name);

	undefine_orphans(probe->list_fd);
	undefine(probe->list_fd, name, strlen(name));
	if (write(probe->list_fd, command, strlen(command)) < 0) {
		if (probe->file_fd >= 0 || (errno != ENOENT && errno != EINVAL))
			return error_errno("The kernel refuses the probe");
		return error_hint(
			error_new(ERROR_INVALID_OPTION, "The kernel can't probe %s.", place),
			"Its functions are in /proc/kallsyms; some of them are off limits.");
	}

	AUTO_FREE char *id = file_read_value(AT_FDCWD, id_path);

	if (!id || !text_to_u64(id, &probe->tracepoint))
		return error_errno("Can't read %s", id_path);
	return NULL;
}

void probe_aim(const struct probe *probe, struct perf_event_attr *attr)
{
	if (probe->tracepoint) {
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->config = probe->tracepoint;
	} else {
		attr->config1 = (uintptr_t)probe->name;
		attr->config2 = probe->offset;
	}
}
