#include "daemon/trigger/pressure.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/host/cgroup.h"
#include "daemon/events/procfs.h"

#include <unistd.h>

#define READING_INTERVAL (90 * NS_PER_MS)

/* The first line is "some", the time in which any task was stalled, in microseconds. */
static bool read_total(int fd, uint64_t *ret)
{
	char text[256] = "";
	const char *total =
		pread(fd, text, sizeof(text) - 1, 0) > 0 ? strstr(text, "total=") : NULL;

	if (total)
		*ret = strtoull(total + strlen("total="), NULL, 10) * NS_PER_US;
	return total;
}

static char *cgroup_directory(const struct target *target)
{
	const struct session_options *options = target->options;
	char *directory = NULL;

	if (target->kind != TARGET_TASKS)
		return xstrdup(target->cgroup_path);

	AUTO_FREE char *path =
		procfs_cgroup_of(target->host, options->pids.count ? options->pids.items[0]
								   : options->tids.items[0]);

	if (path)
		error_free(host_cgroup_directory(target->host, path, &directory));
	return directory;
}

struct error *pressure_open(struct pressure *pressure, const struct target *target,
			    const char *resource)
{
	AUTO_FREE char *cgroup = cgroup_directory(target);
	AUTO_FREE char *own = cgroup ? xasprintf("%s/%s.pressure", cgroup, resource) : NULL;
	AUTO_FREE char *shared = xasprintf("%s/proc/pressure/%s", target->host->root, resource);
	uint64_t total;

	pressure->count = 0;
	pressure->fd = own ? host_open(target->host, AT_FDCWD, own, O_RDONLY) : -1;
	if (pressure->fd < 0)
		pressure->fd = host_open(target->host, AT_FDCWD, shared, O_RDONLY);
	if (pressure->fd >= 0 && read_total(pressure->fd, &total))
		return NULL;
	return error_hint(
		error_new(ERROR_UNSUPPORTED, "This kernel does not measure %s pressure.", resource),
		"It needs CONFIG_PSI, and perhaps psi=1 on its command line.");
}

void pressure_close(struct pressure *pressure)
{
	fd_close(&pressure->fd);
}

bool pressure_passes(struct pressure *pressure, uint64_t threshold, uint64_t now)
{
	uint64_t total;

	if ((pressure->count &&
	     now - pressure->readings[pressure->count - 1].time < READING_INTERVAL) ||
	    !read_total(pressure->fd, &total))
		return false;
	while (pressure->count > 1 && (pressure->count == PRESSURE_READINGS ||
				       now - pressure->readings[1].time >= NS_PER_S))
		memmove(pressure->readings, pressure->readings + 1,
			--pressure->count * sizeof(pressure->readings[0]));

	bool passes = false;

	if (pressure->count) {
		uint64_t window = MAX(now - pressure->readings[0].time, NS_PER_S);
		double stalled = (double)(total - pressure->readings[0].stalled);

		passes = stalled * NS_PER_S / (double)window > (double)threshold;
	}
	if (passes)
		pressure->count = 0;
	pressure->readings[pressure->count].time = now;
	pressure->readings[pressure->count++].stalled = total;
	return passes;
}
