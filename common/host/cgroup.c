#include "common/host/cgroup.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#define SLICE_DEPTH_MAX 16

struct error *cgroup_path_check(const char *path)
{
	AUTO_FREE char *enclosed = xasprintf("/%s/", path);

	if (!strstr(enclosed, "/../"))
		return NULL;
	return error_hint(error_new(ERROR_INVALID_OPTION, "'%s' has '..' in it.", path),
			  "Give a path below the cgroup root, such as system.slice.");
}

struct error *unit_name_check(const char *unit)
{
	const char *at = unit;

	while (isalnum((unsigned char)*at) || (*at && strchr(":_.-@\\", *at)))
		at++;
	if (!*at && at > unit && at - unit <= NAME_MAX && unit[0] != '.')
		return NULL;
	return error_hint(error_new(ERROR_INVALID_OPTION, "'%s' is not a unit's name.", unit),
			  "Give one such as nginx.service.");
}

struct error *host_cgroup_root(const struct host *host, char **ret)
{
	*ret = host_find_mount(host, "cgroup2", NULL);
	if (*ret)
		return NULL;
	return error_hint(error_new(ERROR_UNSUPPORTED, "No cgroup v2 hierarchy is mounted."),
			  "Boot with systemd.unified_cgroup_hierarchy=1, or give pids instead.");
}

static bool is_directory(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return false;
	errno = ENOTDIR;
	return S_ISDIR(status.st_mode);
}

struct error *host_cgroup_directory(const struct host *host, const char *path, char **ret)
{
	AUTO_FREE char *root = NULL;

	TRY(cgroup_path_check(path));
	TRY(host_cgroup_root(host, &root));

	const char *below = text_after(path, root + strlen(host->root));

	if (!below || (*below && *below != '/'))
		below = path;
	below += strspn(below, "/");

	AUTO_FREE char *directory = xasprintf("%s%s%s", root, *below ? "/" : "", below);

	if (!is_directory(directory)) {
		struct error *error = error_errno("Can't find the cgroup %s", directory);

		error->kind = ERROR_INVALID_OPTION;
		return error_hint(error, "A process's cgroup is in /proc/PID/cgroup, after '0::'.");
	}
	*ret = MOVE(directory);
	return NULL;
}

/* Only slices hold units. What a service or a user's manager keeps below itself is its own. */
static char *search_slices(const struct host *host, const char *directory, const char *unit,
			   int depth)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	char *found = NULL;

	host_list(host, AT_FDCWD, directory, &names);
	/* systemd puts '_' before a name that could be taken for a controller's file. */
	VECTOR_EACH(name, &names)
		if (text_equal(*name + (**name == '_'), unit))
			return xasprintf("%s/%s", directory, *name);
	VECTOR_EACH(name, &names) {
		if (found || depth >= SLICE_DEPTH_MAX || !text_ends_with(*name, ".slice"))
			continue;

		AUTO_FREE char *slice = xasprintf("%s/%s", directory, *name);

		found = search_slices(host, slice, unit, depth + 1);
	}
	return found;
}

static bool ends_with_any(const char *unit, const char *const *types)
{
	while (*types && !text_ends_with(unit, *types))
		types++;
	return *types;
}

struct error *host_unit_directory(const struct host *host, const char *unit, char **ret)
{
	static const char *const with_cgroup[] = {".service", ".scope", ".slice", ".socket",
						  ".mount",   ".swap",	NULL};
	static const char *const without[] = {".target", ".timer",     ".path",
					      ".device", ".automount", NULL};
	AUTO_FREE char *root = NULL;

	TRY(unit_name_check(unit));
	if (ends_with_any(unit, without))
		return error_hint(error_new(ERROR_INVALID_OPTION, "%s runs no processes.", unit),
				  "Name the service that it starts.");
	TRY(host_cgroup_root(host, &root));

	AUTO_FREE char *name =
		xasprintf("%s%s", unit, ends_with_any(unit, with_cgroup) ? "" : ".service");

	*ret = text_equal(name, "-.slice") ? MOVE(root) : search_slices(host, root, name, 0);
	return NULL;
}
