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

/* A cgroup that has gone keeps its last total. */
static uint64_t read_totals(struct pressure *pressure)
{
	uint64_t sum = 0;

	VECTOR_EACH(file, &pressure->files) {
		read_total(file->fd, &file->stalled);
		sum += file->stalled;
	}
	return sum;
}

static void add_file(struct pressure *pressure, const struct host *host, const char *path)
{
	AUTO_CLOSE int fd = host_open(host, AT_FDCWD, path, O_RDONLY);
	uint64_t stalled;

	if (fd >= 0 && read_total(fd, &stalled))
		VECTOR_PUSH(&pressure->files, (struct pressure_file){MOVE_FD(fd), stalled});
}

static void add_cgroup(struct pressure *pressure, const struct host *host, const char *directory,
		       const char *resource)
{
	AUTO_FREE char *path = xasprintf("%s/%s.pressure", directory, resource);

	add_file(pressure, host, path);
}

static char *directory_of_first_task(const struct target *target)
{
	const struct session_options *options = target->options;
	AUTO_FREE char *path =
		procfs_cgroup_of(target->host, options->pids.count ? options->pids.items[0]
								   : options->tids.items[0]);
	char *directory = NULL;

	if (path)
		error_free(host_cgroup_directory(target->host, path, &directory));
	return directory;
}

struct error *pressure_open(struct pressure *pressure, const struct target *target,
			    const char *resource)
{
	AUTO_FREE char *own = target->kind == TARGET_TASKS ? directory_of_first_task(target) : NULL;
	AUTO_FREE char *shared = xasprintf("%s/proc/pressure/%s", target->host->root, resource);

	pressure->count = 0;
	if (own)
		add_cgroup(pressure, target->host, own, resource);
	VECTOR_EACH(cgroup, &target->cgroups)
		if (cgroup->traced)
			add_cgroup(pressure, target->host, cgroup->path, resource);
	if (!pressure->files.count)
		add_file(pressure, target->host, shared);
	if (pressure->files.count)
		return NULL;
	return error_hint(
		error_new(ERROR_UNSUPPORTED, "This kernel does not measure %s pressure.", resource),
		"It needs CONFIG_PSI, and perhaps psi=1 on its command line.");
}

void pressure_close(struct pressure *pressure)
{
	VECTOR_EACH(file, &pressure->files)
		fd_close(&file->fd);
	VECTOR_CLEAR(&pressure->files);
}

bool pressure_passes(struct pressure *pressure, uint64_t threshold, uint64_t now)
{
	if (pressure->count &&
	    now - pressure->readings[pressure->count - 1].time < READING_INTERVAL)
		return false;

	uint64_t total = read_totals(pressure);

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
