/* Finding cgroup v2 directories. The caller frees the paths. */
#pragma once

#include "common/host/host.h"

/* Where the cgroup v2 hierarchy is mounted. */
struct error *host_cgroup_root(const struct host *host, char **ret) MUST_USE;
/* The directory of a path below the root, which may be written with the root before it. */
struct error *host_cgroup_directory(const struct host *host, const char *path, char **ret) MUST_USE;
/*
 * The directory of a systemd unit; a name without a type is a service. *ret is NULL, and that is no
 * error, while the unit has no cgroup. It looks through the slices, so it costs little to poll.
 */
struct error *host_unit_directory(const struct host *host, const char *unit, char **ret) MUST_USE;

/* The spelling alone: neither looks at the machine. */
struct error *cgroup_path_check(const char *path) MUST_USE;
struct error *unit_name_check(const char *unit) MUST_USE;
