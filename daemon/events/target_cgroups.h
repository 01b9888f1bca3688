/* The cgroups that a session traces. A unit's cgroup comes and goes with the unit. */
#pragma once

#include "common/host/host.h"
#include "common/protocol/options.h"

struct target_cgroup {
	const char
		*unit; /* borrowed from the options; NULL for a cgroup that was given by its path */
	char *path;    /* its directory; NULL while it does not exist */
	int fd, events_fd;
	bool populated; /* it had processes at the last look */
	bool gone;	/* since the last look; it is still to be dropped */
	/* It is to have events. One inside another gets none, or its samples would come twice. */
	bool traced;
	bool is_new; /* it became traced in the last call of target_cgroups_find */
};

/* The items never move. */
struct target_cgroups {
	struct target_cgroup *items;
	size_t count, capacity;
	const struct host *host;
	int poll_fd;	/* readable when one of them may have come, gone or emptied; or -1 */
	int arrival_fd; /* inotify, on the slices that units appear in; or -1 */
};

#define TARGET_CGROUPS_NONE ((struct target_cgroups){.poll_fd = -1, .arrival_fd = -1})

/* Clear them either way. A path must exist, but a unit need not. */
struct error *target_cgroups_open(struct target_cgroups *cgroups, const struct host *host,
				  const struct session_options *options) MUST_USE;
void target_cgroups_clear(struct target_cgroups *cgroups);

size_t target_cgroups_count_traced(const struct target_cgroups *cgroups);

/* Brings `populated` and `gone` up to date. Returns whether one has lost its last process. */
bool target_cgroups_check(struct target_cgroups *cgroups);
void target_cgroup_drop(struct target_cgroup *cgroup);
/* Opens the cgroups of the units that have started, and sets `traced` and `is_new`. */
struct error *target_cgroups_find(struct target_cgroups *cgroups, bool *ret_any_new) MUST_USE;
