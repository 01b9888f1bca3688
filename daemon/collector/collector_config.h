/* What a collector is started with, and what it shows of its open events. */
#pragma once

#include "common/protocol/options.h"
#include "daemon/sink/notice.h"

struct catalog;
struct host;
struct task_identities;

/* The collector copies this struct, the name and the options. The rest outlives it. */
struct collector_config {
	const char *session;
	const struct session_options *options;
	const struct host *host;
	struct catalog *catalog;
	int dir_fd;
	uint64_t first_sequence;
	bool awaits_disk;	       /* as in struct sink_config */
	struct session_totals *totals; /* max-samples and trigger-count apply to these */
	struct notifier notifier;
	uint64_t started;     /* wall clock; `duration` counts from here */
	uint64_t interrupted; /* wall clock, or 0: when an earlier daemon last recorded; a gap */
	const struct task_identities *identities; /* of a run that is resumed; else NULL */
	bool paused;				  /* open the events but leave them off */
};

struct descriptor_info {
	int fd;
	const char *event; /* valid until collector_free */
	int32_t tid, cpu;  /* -1: any */
	bool mapped;
	int output_to; /* the fd whose buffer it shares, or -1 */
};

struct descriptor_infos {
	struct descriptor_info *items;
	size_t count, capacity;
};
