#include "daemon/events/target_cgroups.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/host/cgroup.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

/* These two only make a change quicker to see than the collector's next look, so they may fail. */
static void poll_for(const struct target_cgroups *cgroups, int fd, uint32_t events)
{
	epoll_ctl(cgroups->poll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = events});
}

static void watch_slice(const struct target_cgroups *cgroups, const char *directory, size_t length)
{
	AUTO_FREE char *slice = xstrndup(directory, length);

	inotify_add_watch(cgroups->arrival_fd, slice, IN_CREATE | IN_ONLYDIR);
}

static struct error *open_directory(struct target_cgroups *cgroups, struct target_cgroup *cgroup,
				    const char *path)
{
	cgroup->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (cgroup->fd < 0)
		return error_errno("Can't open the cgroup %s", path);
	cgroup->path = xstrdup(path);
	/* The root has no such file, and never goes. */
	cgroup->events_fd = host_open(cgroups->host, cgroup->fd, "cgroup.events", O_RDONLY);
	poll_for(cgroups, cgroup->events_fd, EPOLLPRI);
	return NULL;
}

void target_cgroup_drop(struct target_cgroup *cgroup)
{
	fd_close(&cgroup->fd);
	fd_close(&cgroup->events_fd);
	free(cgroup->path);
	*cgroup = (struct target_cgroup){.unit = cgroup->unit, .fd = -1, .events_fd = -1};
}

static struct target_cgroup *add_cgroup(struct target_cgroups *cgroups, const char *unit)
{
	VECTOR_PUSH(cgroups, (struct target_cgroup){.unit = unit, .fd = -1, .events_fd = -1});
	return VECTOR_LAST(cgroups);
}

static struct error *add_path(struct target_cgroups *cgroups, const char *path)
{
	AUTO_FREE char *directory = NULL;

	TRY(host_cgroup_directory(cgroups->host, path, &directory));

	/* So that two spellings of one cgroup are seen to be the same. */
	AUTO_FREE char *plain = realpath(directory, NULL);

	return open_directory(cgroups, add_cgroup(cgroups, NULL), plain ?: directory);
}

static struct error *watch_for_units(struct target_cgroups *cgroups)
{
	AUTO_FREE char *root = NULL;

	TRY(host_cgroup_root(cgroups->host, &root));

	AUTO_FREE char *slice = xasprintf("%s/system.slice", root);

	cgroups->arrival_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	poll_for(cgroups, cgroups->arrival_fd, EPOLLIN);
	watch_slice(cgroups, slice, strlen(slice));
	return NULL;
}

struct error *target_cgroups_open(struct target_cgroups *cgroups, const struct host *host,
				  const struct session_options *options)
{
	bool any_new;

	cgroups->host = host;
	cgroups->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (options->cgroup)
		TRY(add_path(cgroups, options->cgroup));
	VECTOR_EACH(path, &options->cgroups)
		TRY(add_path(cgroups, *path));
	if (options->unit)
		add_cgroup(cgroups, options->unit);
	VECTOR_EACH(unit, &options->units)
		add_cgroup(cgroups, *unit);
	if (session_options_have_units(options))
		TRY(watch_for_units(cgroups));
	return target_cgroups_find(cgroups, &any_new);
}

void target_cgroups_clear(struct target_cgroups *cgroups)
{
	VECTOR_EACH(cgroup, cgroups)
		target_cgroup_drop(cgroup);
	VECTOR_CLEAR(cgroups);
	fd_close(&cgroups->poll_fd);
	fd_close(&cgroups->arrival_fd);
}

size_t target_cgroups_count_traced(const struct target_cgroups *cgroups)
{
	size_t count = 0;

	VECTOR_EACH(cgroup, cgroups)
		count += cgroup->traced;
	return count;
}

static void check_cgroup(struct target_cgroup *cgroup)
{
	char text[128] = "";

	if (cgroup->events_fd < 0) {
		cgroup->gone = faccessat(cgroup->fd, "cgroup.procs", F_OK, 0) < 0;
		cgroup->populated = !cgroup->gone;
	} else {
		cgroup->gone = pread(cgroup->events_fd, text, sizeof(text) - 1, 0) < 0;
		cgroup->populated = strstr(text, "populated 1");
	}
}

bool target_cgroups_check(struct target_cgroups *cgroups)
{
	char discarded[4096];
	bool emptied = false;

	while (cgroups->arrival_fd >= 0 &&
	       read(cgroups->arrival_fd, discarded, sizeof(discarded)) > 0)
		continue;
	VECTOR_EACH(cgroup, cgroups) {
		bool was_populated = cgroup->populated;

		if (cgroup->path)
			check_cgroup(cgroup);
		emptied |= was_populated && !cgroup->populated;
	}
	return emptied;
}

static struct error *find_unit(struct target_cgroups *cgroups, struct target_cgroup *cgroup)
{
	AUTO_FREE char *path = NULL;

	TRY(host_unit_directory(cgroups->host, cgroup->unit, &path));
	if (!path)
		return NULL;
	watch_slice(cgroups, path, (size_t)(strrchr(path, '/') - path));

	AUTO(error_free) struct error *error = open_directory(cgroups, cgroup, path);

	return error && error->number != ENOENT ? MOVE(error) : NULL;
}

/* Of two that are the same, one covers the other. */
static bool covers(const struct target_cgroup *outer, const struct target_cgroup *inner)
{
	const char *rest = outer->path ? text_after(inner->path, outer->path) : NULL;

	return rest && (*rest ? *rest == '/' : outer->traced);
}

static bool is_covered(const struct target_cgroups *cgroups, const struct target_cgroup *cgroup)
{
	VECTOR_EACH(other, cgroups)
		if (covers(other, cgroup))
			return true;
	return false;
}

struct error *target_cgroups_find(struct target_cgroups *cgroups, bool *ret_any_new)
{
	/* A slice may have come after it was looked for, together with a unit that was then found.
	 */
	for (bool found = true; found;) {
		found = false;
		VECTOR_EACH(cgroup, cgroups)
			if (cgroup->unit && !cgroup->path) {
				TRY(find_unit(cgroups, cgroup));
				found |= cgroup->path != NULL;
			}
	}
	*ret_any_new = false;
	VECTOR_EACH(cgroup, cgroups) {
		cgroup->is_new = cgroup->path && !cgroup->traced && !is_covered(cgroups, cgroup);
		cgroup->traced |= cgroup->is_new;
		*ret_any_new |= cgroup->is_new;
	}
	return NULL;
}
