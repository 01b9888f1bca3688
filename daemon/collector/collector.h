/*
 * What a session records from and into: its target, its event sets, its triggers and its sink. All of it
 * belongs to the recorder's thread.
 */
#pragma once

#include "daemon/collector/recorder.h"
#include "daemon/collector/copy_records.h"
#include "daemon/events/hotplug.h"
#include "daemon/trigger/trigger.h"

struct collector {
	const struct recorder_config *config;
	struct host host; /* the daemon's, but noting shortages in the next field */
	struct error *shortage;
	struct target *target;
	struct hotplug hotplug;
	struct event_plan *plan;
	struct event_set *set;
	struct sink_event *sink_events;
	struct sink *sink;
	struct record_copier copier;
	struct trigger_context trigger_context;
	VECTOR(struct trigger) triggers;

	bool attached;	/* false while a unit has no cgroup */
	bool populated; /* the target's cgroup had processes at the last look */
	bool paused;
	uint64_t paused_at;	 /* wall clock */
	struct strings warnings; /* those already given */

	/* By the monotonic clock. */
	uint64_t eager_until; /* rounds come often, since the target has been changing */
	uint64_t next_round, last_survey, next_loss_notice, deadline;
	bool rings_ready;   /* the last wait ended for the event set */
	bool triggers_busy; /* the last wait ended at once, for a trigger */
	uint64_t losses_noticed;
	bool escape_noticed;
};

/* The collector must be closed after a failure too. */
struct error *collector_open(struct collector *collector, const struct recorder_config *config)
	MUST_USE;
/* Takes what is left in the rings and closes the last file. `ending` is NOTICE_ENDED's reason. */
void collector_finish(struct collector *collector, const char *ending);
void collector_close(struct collector *collector);

void collector_pause(struct collector *collector, bool for_disk);
void collector_resume(struct collector *collector);
/* Closes the current file, or takes a snapshot. */
void collector_cut(struct collector *collector, enum file_reason reason, uint64_t request);

enum notice_kind collector_state(const struct collector *collector);

/* Reads the triggers, and closes a file for each one that is due. */
void collector_check_triggers(struct collector *collector);
void collector_leave_unit(struct collector *collector);
/* Attaches to the unit if it has come. */
struct error *collector_await_unit(struct collector *collector) MUST_USE;

/* From `start`, by the wall clock, until now. */
void collector_add_gap(struct collector *collector, const char *cause, uint64_t start);
