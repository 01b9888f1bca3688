#include "daemon/events/probe.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/host/kernel_functions.h"
#include "common/host/tracepoints.h"
#include "common/probes/fields.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

/* Where the uprobe PMU takes a semaphore's offset in `config`. */
#define SEMAPHORE_SHIFT 32

struct probe_point {
	uint64_t offset; /* in the file or from the symbol, or the address */
	uint64_t semaphore;
	char *values;
};

struct probe {
	int file_fd; /* -1 for the kernel */
	char *name;  /* a path that leads to file_fd, or a kernel symbol; NULL for an address */
	VECTOR(struct probe_point) points;
	int list_fd; /* tracefs's list of probes, once this one is in it; else -1 */
	uint64_t tracepoint;
	char *format;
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

static struct probe *probe_new(int file_fd, char *name)
{
	struct probe *probe = NEW(struct probe);

	*probe = (struct probe){.file_fd = file_fd, .name = name, .list_fd = -1};
	return probe;
}

struct error *probe_in_file(int file_fd, struct probe **ret)
{
	int fd = fcntl(file_fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return error_errno("Can't hold the file to probe");
	*ret = probe_new(fd, xasprintf("/proc/self/fd/%d", fd));
	return NULL;
}

void probe_add_point(struct probe *probe, uint64_t offset, uint64_t semaphore, const char *values)
{
	VECTOR_PUSH(&probe->points, (struct probe_point){offset, semaphore, xstrdup(values)});
}

struct error *probe_in_kernel(const char *symbol, const char *values, struct probe **ret)
{
	size_t length = strcspn(symbol, "+ \t\n#:");
	uint64_t offset = 0;

	if (text_to_u64(symbol, &offset))
		*ret = probe_new(-1, NULL);
	else if (!symbol[length] ||
		 (symbol[length] == '+' && text_to_u64(symbol + length + 1, &offset)))
		*ret = probe_new(-1, xstrndup(symbol, length));
	else
		return error_hint(
			error_new(ERROR_INVALID_OPTION, "'%s' is no place in the kernel.", symbol),
			"Write SYMBOL, SYMBOL+OFFSET or an address.");
	probe_add_point(*ret, offset, 0, values);
	return NULL;
}

bool probe_has_values(const struct probe *probe)
{
	return *probe->points.items[0].values;
}

bool probe_needs_definition(const struct probe *probe)
{
	return probe->points.count > 1 || probe_has_values(probe);
}

/* The descriptor's number tells this process's probes apart. */
static char *event_name(const struct probe *probe)
{
	return xasprintf(PROBE_SYSTEM_PREFIX "%d/probe%d", getpid(), probe->list_fd);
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
	VECTOR_EACH(point, &probe->points)
		free(point->values);
	VECTOR_CLEAR(&probe->points);
	free(probe->format);
	free(probe->name);
	free(probe);
}

/* A definition outlives a daemon that was killed. It does nothing, but it holds its file. */
static void undefine_orphans(int list_fd)
{
	AUTO_CLEAR(buffer_clear) struct buffer list = {0};
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", list_fd);

	error_free(file_read(AT_FDCWD, path, 16 * MIB, &list));
	for (const char *at = buffer_text(&list); (at = strstr(at, ":" PROBE_SYSTEM_PREFIX));) {
		const char *name = ++at;
		pid_t owner = (pid_t)strtol(name + strlen(PROBE_SYSTEM_PREFIX), NULL, 10);

		if (owner > 0 && kill(owner, 0) < 0 && errno == ESRCH)
			undefine(list_fd, name, strcspn(name, " \n"));
	}
}

/* As the kernel lists it, which is how it must be given to remove it. */
static char *place_text(const struct probe *probe, const struct probe_point *point)
{
	if (probe->file_fd >= 0 && point->semaphore)
		return xasprintf("%s:0x%016" PRIx64 "(0x%" PRIx64 ")", probe->name, point->offset,
				 point->semaphore);
	if (probe->file_fd >= 0)
		return xasprintf("%s:0x%016" PRIx64, probe->name, point->offset);
	return probe->name ? xasprintf("%s+%" PRIu64, probe->name, point->offset)
			   : xasprintf("0x%" PRIx64, point->offset);
}

/* A definition under a name that is taken joins that event, if it has the same fields. */
static bool define_point(const struct probe *owner, bool on_return, const char *place,
			 const char *values)
{
	AUTO_FREE char *name = event_name(owner);
	AUTO_FREE char *command =
		xasprintf("%c:%s %s%s\n", on_return ? 'r' : 'p', name, place, values);

	return write(owner->list_fd, command, strlen(command)) >= 0;
}

static struct error *explain_refusal(const struct probe *probe, const struct probe_point *point,
				     bool on_return)
{
	AUTO_FREE char *place = place_text(probe, point);
	bool in_kernel = probe->file_fd < 0;

	if (errno != ENOENT && errno != EINVAL && errno != E2BIG && errno != ERANGE)
		return error_errno("The kernel refuses the probe");
	if (*point->values && (!in_kernel || define_point(probe, on_return, place, "")))
		return error_hint(error_new(ERROR_INVALID_OPTION,
					    "The kernel refuses the values '%s'.",
					    point->values + 1),
				  "Check the names of registers and symbols; tracefs's error_log "
				  "has its reason.");
	if (!in_kernel)
		return error_errno("The kernel refuses the probe");

	AUTO_FREE char *near = probe->name ? kernel_functions_near(probe->name) : NULL;
	struct error *error = error_new(ERROR_INVALID_OPTION, "The kernel can't probe %s.", place);

	return near ? error_hint(error, "Near matches in /proc/kallsyms: %s.", near)
		    : error_hint(
			      error,
			      "Its functions are in /proc/kallsyms; some of them are off limits.");
}

static struct error *read_format(struct probe *probe, const char *tracefs, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/events/%s/format", tracefs, name);
	AUTO_CLEAR(buffer_clear) struct buffer format = {0};

	TRY(tracepoint_read_format(path, &format, &probe->tracepoint));
	probe->format = buffer_take(&format);
	return NULL;
}

struct error *probe_define(struct probe *probe, const struct host *host, bool on_return)
{
	AUTO_FREE char *tracefs = NULL;

	TRY(host_tracefs(host, &tracefs));
	probe->list_fd =
		open_list(host, tracefs, probe->file_fd >= 0 ? EVENT_UPROBE : EVENT_KPROBE);
	if (probe->list_fd < 0)
		return error_hint(
			error_errno("Can't define a probe in %s", tracefs),
			"Values, and several places, need write access to %cprobe_events.",
			probe->file_fd >= 0 ? 'u' : 'k');

	AUTO_FREE char *name = event_name(probe);

	undefine_orphans(probe->list_fd);
	undefine(probe->list_fd, name, strlen(name));
	VECTOR_EACH(point, &probe->points) {
		AUTO_FREE char *place = place_text(probe, point);

		if (!define_point(probe, on_return, place, point->values))
			return explain_refusal(probe, point, on_return);
	}
	return read_format(probe, tracefs, name);
}

static bool has_point(const struct probe *probe, const struct probe_point *wanted)
{
	VECTOR_EACH(point, &probe->points)
		if (point->offset == wanted->offset && text_equal(point->values, wanted->values))
			return true;
	return false;
}

/* The kernel gives EEXIST both for a point that the event has and for one with other fields. */
struct error *probe_take_over(struct probe *probe, struct probe *old, bool on_return)
{
	AUTO_FREE char *name = event_name(old);
	bool alike = probe_has_values(probe) && probe_has_values(old), same_file = false;

	VECTOR_EACH(point, &probe->points) {
		AUTO_FREE char *place = place_text(probe, point);

		if (!alike || define_point(old, on_return, place, point->values))
			continue;
		same_file = alike = errno == EEXIST && has_point(old, point);
	}
	if (!alike)
		return error_hint(error_new(ERROR_INVALID_OPTION,
					    "The probe's arguments have changed with its program."),
				  "Start the session again.");
	VECTOR_EACH(point, &old->points) {
		AUTO_FREE char *place = place_text(old, point);
		AUTO_FREE char *definition = xasprintf("%s %s", name, place);

		if (!same_file || !has_point(probe, point))
			undefine(old->list_fd, definition, strlen(definition));
	}
	/* The kernel knows a point by the path that it was defined with. */
	if (same_file) {
		fd_close(&probe->file_fd);
		free(probe->name);
		probe->file_fd = MOVE_FD(old->file_fd);
		probe->name = MOVE(old->name);
	}
	probe->list_fd = MOVE_FD(old->list_fd);
	probe->tracepoint = old->tracepoint;
	probe->format = MOVE(old->format);
	return NULL;
}

void probe_describe(const struct probe *probe, struct event_spec *spec)
{
	probe_aim(probe, &spec->attr);
	spec->attr.sample_type |= PERF_SAMPLE_RAW;
	spec->trace_system = xasprintf(PROBE_SYSTEM_PREFIX "%d", getpid());
	spec->trace_format = xstrdup(probe->format);
}

void probe_aim(const struct probe *probe, struct perf_event_attr *attr)
{
	if (probe->tracepoint) {
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->config = probe->tracepoint;
	} else {
		attr->config |= probe->points.items[0].semaphore << SEMAPHORE_SHIFT;
		attr->config1 = (uintptr_t)probe->name;
		attr->config2 = probe->points.items[0].offset;
	}
}
