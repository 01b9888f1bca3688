/*
 * Tells the sink the path of each cgroup, since a sample carries only its id. The paths come from
 * the kernel's CGROUP records, and from walks of the hierarchy for cgroups that have had none.
 */
#pragma once

#include "common/base/flat_map.h"
#include "common/host/host.h"
#include "daemon/sink/sink.h"

/* Of one session. With only the first three set, it knows nothing yet. */
struct cgroup_paths {
	const struct host *host;
	struct sink *sink; /* borrowed */
	uint64_t sideband_id;

	char *root;   /* where the hierarchy is mounted */
	bool nested;  /* that is not the kernel's own root, as in a container */
	char *prefix; /* then, once it has been seen: the path of `root` below the kernel's */
	struct flat_map known; /* by id */
	size_t bytes;	       /* that `known` stands for */
	uint64_t last_id;      /* known; saves the lookup in a run of one cgroup's samples */
	size_t added_until_walk;
	uint64_t next_walk; /* CLOCK_MONOTONIC: when the walks so far will have been paid for */
};

void cgroup_paths_clear(struct cgroup_paths *paths);

/* Finds new cgroups, and forgets those that are long gone. `time` is that of the records. */
void cgroup_paths_walk(struct cgroup_paths *paths, uint64_t time);
/* For each of the kernel's CGROUP records, in place of copying it. */
void cgroup_paths_add_record(struct cgroup_paths *paths, const struct perf_event_header *record);

void cgroup_paths_look_up(struct cgroup_paths *paths, uint64_t id, uint64_t time);
/* Before each sample of this cgroup goes into the stream. */
static inline void cgroup_paths_require(struct cgroup_paths *paths, uint64_t id, uint64_t time)
{
	if (id != paths->last_id)
		cgroup_paths_look_up(paths, id, time);
}
