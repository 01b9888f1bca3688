/* What the kernel allows, found by asking it, and the clock that a session's events share. */
#pragma once

#include "common/host/auxtrace.h"
#include "common/host/limits.h"

/* Left for the socket's clients and the other sessions' files. */
#define SPARE_DESCRIPTORS 32

struct kernel_features {
	struct host_limits limits;
	bool kernel_mode;	 /* events may count in the kernel */
	bool counts_lost;	 /* PERF_FORMAT_LOST */
	bool cgroup_ids;	 /* PERF_SAMPLE_CGROUP, with the ids of the cgroup v2 hierarchy */
	bool keeps_events_apart; /* on request, tasks do not trade inherited events */
	struct time_conversion conversion; /* valid when times are not CLOCK_MONOTONIC */
	const struct aux_driver *counter;  /* reads the counter that `conversion` converts */
};

struct error *kernel_features_probe(const struct host *host, struct kernel_features *ret) MUST_USE;
struct time_conversion time_conversion_of(const struct perf_event_mmap_page *page);
/* Moves to the kernel's own clock, the only one that a trace's timestamps can be converted to. */
struct error *kernel_features_use_counter(struct kernel_features *features, const struct host *host,
					  const struct aux_driver *driver) MUST_USE;

/* Gives back `fd`, or closes it and fails with EMFILE if it is one of the spare ones. */
int kernel_features_spare(const struct kernel_features *features, int fd);

/* The time as records have it. */
uint64_t kernel_features_now(const struct kernel_features *features);
struct clock_pair kernel_features_clock_pair(const struct kernel_features *features);

/* An event that never counts, and only carries the records that it asks for. */
struct perf_event_attr dummy_attr(void);
struct event_spec sideband_spec(void);
