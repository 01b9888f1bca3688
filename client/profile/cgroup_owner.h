/* What the path of a cgroup says about its owner, by the names that systemd and the runtimes use.
 */
#pragma once

#include <limits.h>

#define CONTAINER_ID_LENGTH 64

/* Each is empty where the path names none. */
struct cgroup_owner {
	char unit[NAME_MAX + 1]; /* the outermost one that is not a slice, as in `ps` */
	char container[CONTAINER_ID_LENGTH + 1]; /* the whole id of the innermost one */
};

struct cgroup_owner cgroup_owner_of(const char *path);
