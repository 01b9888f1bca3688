/*
 * Writes waits as samples, and each moment of a wait once. A wait that is still open is written in
 * slices as time passes, so the ledger remembers how far each thread has been written.
 */
#pragma once

#include "common/base/flat_map.h"
#include "daemon/events/event_plan.h"
#include "daemon/waits/selection.h"

/* Takes a sample of `offcpu-time`, which lasts until it returns. */
struct wait_writer {
	void (*write)(void *context, const struct perf_event_header *sample);
	void *context;
};

struct wait {
	int32_t pid, tid;
	int32_t cpu; /* that it left */
	uint64_t cgroup;
	enum wait_state state; /* as it began */
	uint64_t since;
	uint64_t woken; /* 0 while it is blocked */
	/* From wait_sample_compose. Writing empties it, and then the last stack is meant. */
	struct buffer stack;
};

struct ledger {
	const struct event_plan *plan;
	const struct planned_event *event; /* offcpu-time */
	struct wait_writer writer;
	uint64_t recording_since; /* UINT64_MAX while nothing is to be written */
	struct flat_map written;  /* by tid: the time that its slices reach */
	struct buffer same_stack;
};

void ledger_init(struct ledger *ledger, const struct event_plan *plan, struct wait_writer writer);
void ledger_clear(struct ledger *ledger);

/* Writes what is new of a wait that goes on at `now`. */
void ledger_write_open(struct ledger *ledger, struct wait *wait, uint64_t now);
/* Writes the rest of a wait that has ended at `now`. Its times are taken from `lengths`. */
void ledger_write_ended(struct ledger *ledger, struct wait *wait,
			const struct wait_lengths *lengths, uint64_t now);
/* After all open waits have been written up to `now`. */
void ledger_forget_old(struct ledger *ledger, uint64_t now);
