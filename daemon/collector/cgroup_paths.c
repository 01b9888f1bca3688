#include "daemon/collector/cgroup_paths.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/host/cgroup.h"

#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A traced program may make cgroups. This holds some 30,000 as Kubernetes names them. */
#define BYTES_MAX (8 * MIB)
#define BYTES_EACH 64 /* besides the path */
/* A task runs on for a moment after its cgroup can be removed. */
#define REMEMBER_REMOVED (2 * NS_PER_S)
#define ADDITIONS_BETWEEN_WALKS 256
/* Walks for unknown ids take at most a tenth of a CPU, apart from a burst. */
#define WALK_INTERVAL_FACTOR 10
#define WALK_BURST (2 * NS_PER_S)

struct known_cgroup {
	size_t bytes;		/* only BYTES_EACH for an id that no walk has found */
	bool seen;		/* by the present walk */
	uint64_t missing_since; /* the time of the first walk that did not see it, or 0 */
};

void cgroup_paths_clear(struct cgroup_paths *paths)
{
	FLAT_MAP_EACH(slot, &paths->known)
		free(slot->pointer);
	flat_map_clear(&paths->known);
	free(paths->root);
	free(paths->prefix);
}

static void tell_sink(const struct cgroup_paths *paths, uint64_t id, const char *path,
		      uint64_t time)
{
	compose_cgroup(sink_batch(paths->sink), &(struct cgroup_record){id, path},
		       &(struct record_origin){
			       .id = paths->sideband_id, .time = time, .pid = -1, .tid = -1});
}

/* An empty path stands for an unknown one. */
static void add_cgroup(struct cgroup_paths *paths, uint64_t id, const char *path)
{
	struct known_cgroup *cgroup = flat_map_get_pointer(&paths->known, id);
	size_t bytes = BYTES_EACH + strlen(path);

	if (cgroup)
		cgroup->seen = true;
	if ((cgroup && cgroup->bytes >= bytes) || paths->bytes + bytes > BYTES_MAX)
		return;
	if (!cgroup) {
		cgroup = NEW(struct known_cgroup);
		flat_map_put_pointer(&paths->known, id, cgroup);
	}
	paths->bytes += bytes - cgroup->bytes;
	*cgroup = (struct known_cgroup){.bytes = bytes, .seen = true};
	if (*path)
		tell_sink(paths, id, path, 0);
}

/* A cgroup's id is the inode number of its directory. Those with children go into `parents`. */
static size_t add_children(struct cgroup_paths *paths, int root_fd, const char *parent,
			   struct strings *parents)
{
	AUTO_CLOSE int fd =
		host_open(paths->host, root_fd, *parent ? parent + 1 : ".", O_RDONLY | O_DIRECTORY);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	size_t bytes = 0;
	struct stat status;

	if (!directory)
		return 0;
	fd = -1;
	for (const struct dirent *entry; bytes < BYTES_MAX && (entry = readdir(directory));) {
		if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
		    text_equal(entry->d_name, "..") ||
		    fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;

		AUTO_FREE char *path = xasprintf("%s/%s", parent, entry->d_name);

		if (strlen(path) >= PATH_MAX)
			continue;
		bytes += BYTES_EACH + strlen(path);
		add_cgroup(paths, status.st_ino, path);
		if (status.st_nlink > 2)
			VECTOR_PUSH(parents, MOVE(path));
	}
	closedir(directory);
	return bytes;
}

/* Returns how many there still are. */
static size_t forget_removed(struct cgroup_paths *paths, uint64_t time)
{
	VECTOR(uint64_t) removed = {0};
	size_t present = 0;

	FLAT_MAP_EACH(slot, &paths->known) {
		struct known_cgroup *cgroup = slot->pointer;

		present += cgroup->seen;
		cgroup->missing_since = cgroup->seen ? 0 : cgroup->missing_since ?: time;
		if (cgroup->missing_since && time > cgroup->missing_since + REMEMBER_REMOVED)
			VECTOR_PUSH(&removed, slot->key);
	}
	VECTOR_EACH(id, &removed) {
		AUTO_FREE struct known_cgroup *cgroup = flat_map_get_pointer(&paths->known, *id);

		paths->bytes -= cgroup->bytes;
		flat_map_remove(&paths->known, *id);
		tell_sink(paths, *id, "", 0);
	}
	VECTOR_CLEAR(&removed);
	paths->last_id = 0;
	return present;
}

void cgroup_paths_walk(struct cgroup_paths *paths, uint64_t time)
{
	AUTO_CLEAR(strings_clear) struct strings parents = {0};
	uint64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
	struct stat status;

	if (!paths->root)
		error_free(host_cgroup_root(paths->host, &paths->root));

	AUTO_CLOSE int root_fd =
		paths->root ? host_open(paths->host, AT_FDCWD, paths->root, O_RDONLY | O_DIRECTORY)
			    : -1;

	if (root_fd < 0 || fstat(root_fd, &status) < 0)
		return;
	paths->nested = faccessat(root_fd, "cgroup.events", F_OK, 0) == 0;
	FLAT_MAP_EACH(slot, &paths->known)
		((struct known_cgroup *)slot->pointer)->seen = false;
	add_cgroup(paths, status.st_ino, "/");
	strings_add(&parents, "");
	/* Level by level, so that the limit spares the units. */
	for (size_t i = 0, bytes = 0; i < parents.count && bytes < BYTES_MAX; i++)
		bytes += add_children(paths, root_fd, parents.items[i], &parents);
	paths->added_until_walk = forget_removed(paths, time) + ADDITIONS_BETWEEN_WALKS;
	paths->next_walk = MAX(paths->next_walk, clock_now(CLOCK_MONOTONIC)) +
			   WALK_INTERVAL_FACTOR * (clock_now(CLOCK_THREAD_CPUTIME_ID) - start);
}

/* The kernel's path may start above the part of the hierarchy that this process sees. */
static const char *below_root(struct cgroup_paths *paths, const struct cgroup_record *cgroup)
{
	struct stat status;

	if (!paths->nested)
		return cgroup->path;
	for (const char *rest = cgroup->path; !paths->prefix && rest;
	     rest = strchr(rest + 1, '/')) {
		AUTO_FREE char *directory = xasprintf("%s%s", paths->root, rest);

		if (stat(directory, &status) == 0 && status.st_ino == cgroup->id)
			paths->prefix = xstrndup(cgroup->path, (size_t)(rest - cgroup->path));
	}

	const char *rest = paths->prefix ? text_after(cgroup->path, paths->prefix) : NULL;

	return rest && *rest == '/' ? rest : NULL;
}

void cgroup_paths_add_record(struct cgroup_paths *paths, const struct perf_event_header *record)
{
	struct cgroup_record cgroup;

	/* The kernel writes "//toolong" or "//enomem" where it has no path. */
	if (!cgroup_record_parse(record, &cgroup) || cgroup.path[0] != '/' || cgroup.path[1] == '/')
		return;

	const char *path = below_root(paths, &cgroup);

	if (path)
		add_cgroup(paths, cgroup.id, path);
	if (!paths->added_until_walk--)
		cgroup_paths_walk(paths, composed_time(record));
}

void cgroup_paths_look_up(struct cgroup_paths *paths, uint64_t id, uint64_t time)
{
	if (id && !flat_map_get(&paths->known, id)) {
		if (clock_now(CLOCK_MONOTONIC) + WALK_BURST < paths->next_walk)
			return;
		cgroup_paths_walk(paths, time);
		add_cgroup(paths, id, "");
	}
	paths->last_id = id;
}
