/* The steps that open, change and close a collector's events, triggers and sink. */
#pragma once

#include "daemon/collector/collector_private.h"

/* The collector must be closed after a failure too. */
struct error *collector_open(struct collector *collector) MUST_USE;
/* Takes what is left in the rings and closes the last file. `ending` is NOTICE_ENDED's reason. */
void collector_finish(struct collector *collector, const char *ending);
void collector_close(struct collector *collector);

void collector_pause_events(struct collector *collector, bool for_disk);
void collector_resume_events(struct collector *collector);
/* Goes on in new buffers and a new file, after the counter behind a trace has been reset. */
struct error *collector_follow_clock_reset(struct collector *collector) MUST_USE;
/* Closes the current file, or takes a snapshot. */
void collector_close_file(struct collector *collector, enum file_reason reason, uint64_t request);

enum notice_kind collector_state(const struct collector *collector);

/* Reads the triggers, and closes a file for each one that is due. */
void collector_check_triggers(struct collector *collector);
/* For one that is gone. Without any, the collector waits for its units. */
void collector_leave_cgroup(struct collector *collector, struct target_cgroup *cgroup);
/* Attaches to the units that have started. */
struct error *collector_await_units(struct collector *collector) MUST_USE;

/* From `start`, by the wall clock, until now. */
void collector_add_gap(struct collector *collector, const char *cause, uint64_t start);
