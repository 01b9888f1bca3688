/*
 * A session's waits, as its collector sees them. A wait that ends comes through the rings. Those
 * that go on are written from time to time in a round that settles them, and a file ends only
 * after such a round. docs/waits.md describes the whole.
 */
#pragma once

#include "daemon/events/wait_events.h"
#include "daemon/waits/ledger.h"

struct frame_reader;
struct waits;

/* Destroy the result after a failure too. */
struct error *waits_open(const struct target *target, struct frame_reader *reader,
			 struct waits **ret) MUST_USE;
/* After the events have been closed. */
void waits_destroy(struct waits *waits);

/* Such as what it costs that BPF can't be used. NULL when there is nothing new. */
struct error *waits_take_warning(struct waits *waits) MUST_USE;

/* For the session's plan. NULL gives NULL. */
struct wait_inputs *waits_inputs(struct waits *waits);
void waits_connect(struct waits *waits, const struct event_plan *plan, struct wait_writer writer);
/* The planned `offcpu-time`. */
const struct planned_event *waits_event(const struct waits *waits);

/*
 * Waits count from now on, and a round must settle them next. With `before_exec`, that round takes
 * in no thread that is waiting already.
 */
void waits_resume(struct waits *waits, bool before_exec);
/* Just after a round that has settled them, and before the events are switched off. */
void waits_suspend(struct waits *waits);

/* A record of a wait input, or an EXIT record. */
void waits_take(struct waits *waits, const struct planned_event *event,
		const struct perf_event_header *record);
/* Records are missing just before the next one. */
void waits_break_off(struct waits *waits);

/* Whether the next round should settle them. `now` is monotonic. */
bool waits_are_due(const struct waits *waits, uint64_t now, bool file_is_due);
/* Before such a round takes its horizon. */
void waits_begin_settling(struct waits *waits);
/* After it has read all records up to `now`. Returns how many waits were lost outside the rings. */
uint64_t waits_end_settling(struct waits *waits, const struct clock_pair *now);
