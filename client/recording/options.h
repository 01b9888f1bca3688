/* What every reading verb can be told, and the filters that follow from it. */
#pragma once

#include "common/host/cpu_set.h"
#include "common/tasks/task_table.h"

/* Wall-clock times. 0 leaves that end open. */
struct time_range {
	uint64_t since, until;
};

/* All zeros selects everything. */
struct reading_options {
	struct time_range range;
	VECTOR(int32_t) pids, tids;
	struct strings comms, events;
	struct cpu_set cpus;
	bool has_cpus;

	bool no_inline, no_download;
	struct strings binaries; /* directories */
	char *symfs;
	unsigned threads; /* 0: one for each CPU */
};

void reading_options_clear(struct reading_options *options);

/* `thread` may be NULL and `cpu` -1 when unknown, which passes no filter on them. */
bool reading_options_take_task(const struct reading_options *options, const struct thread *thread,
			       int32_t cpu);
/* "cycles" also selects "cycles:u" and "cpu_core/cycles/". */
bool reading_options_take_event(const struct reading_options *options, const char *name);

/* "-10m", "now", "14:05", "2026-12-25 14:05:09", RFC 3339. Local time unless it says otherwise. */
struct error *moment_parse(const char *text, uint64_t now, uint64_t *ret) MUST_USE;
/* "A..B", where either side may be empty. */
struct error *time_range_parse(const char *text, uint64_t now, struct time_range *ret) MUST_USE;
struct time_range time_range_intersect(struct time_range a, struct time_range b);
