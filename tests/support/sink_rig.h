/*
 * A sink fed by made-up processes. Each has one name and one library, which change at random, so
 * a test knows what any file must say about a process at any time.
 */
#pragma once

#include "common/perfdata/reader.h"
#include "common/tasks/task_table.h"
#include "daemon/sink/sink.h"

#include <pthread.h>

#define RIG_PROCESSES 6
#define RIG_FIRST_PID 100
#define RIG_CODE_ADDRESS 0x400000

/* A process at one time. Its name and its library are made from these numbers. */
struct rig_state {
	int32_t pid;
	unsigned name, library;
};

struct sink_rig {
	struct session_options options; /* may be changed before sink_rig_start */
	struct session_totals totals;
	struct session_heartbeats heartbeats;
	struct event_spec specs[2];
	struct sink_event events[2];
	char *folder;
	int dir_fd;
	struct host *host;
	struct catalog *catalog;
	struct sink *sink;

	uint64_t seed, time;
	struct rig_state processes[RIG_PROCESSES];
	VECTOR(struct rig_state) samples; /* a sample's period is its index here */

	pthread_mutex_t lock; /* for the notices, until the sink has finished */
	VECTOR(struct file_info *) files;
	size_t faults;
};

void sink_rig_init(struct sink_rig *rig, uint64_t seed);
void sink_rig_clear(struct sink_rig *rig);
/* With a driver, the second event is a trace for each CPU, whose counter is the time. */
void sink_rig_start(struct sink_rig *rig, const struct aux_driver *driver);

uint64_t sink_rig_random(struct sink_rig *rig, uint64_t limit);
/* These move the time on. */
struct record_origin sink_rig_origin(struct sink_rig *rig, int32_t pid, int32_t cpu);
void sink_rig_add_sample(struct sink_rig *rig);
/* A new name, a new library or an exec; or, for one that is on no CPU, its exit and a new fork. */
void sink_rig_change(struct sink_rig *rig, struct rig_state *process, bool running);
void sink_rig_end_round(struct sink_rig *rig);

/* One file, read with no help from any other. */
struct rig_reading {
	struct perfdata_reader *reader;
	struct module_set *modules;
	struct task_table *tasks;
};

void rig_reading_open(struct rig_reading *reading, const struct sink_rig *rig, size_t file);
void rig_reading_clear(struct rig_reading *reading);
void rig_reading_check(const struct rig_reading *reading, const struct rig_state *expected);
