/* A session from one Start to its end. It spans pauses, and restarts of the daemon. */
#pragma once

#include "daemon/events/task_identity.h"
#include "daemon/sink/notice.h"

enum session_state {
	SESSION_WAITING,
	SESSION_RUNNING,
	SESSION_PAUSED,
	SESSION_STOPPED,
	SESSION_FAILED,
	SESSION_STATE_COUNT,
};

/* A run is paused while any of these holds. */
enum pause_reason {
	PAUSE_REQUEST = 1 << 0, /* the only one that outlasts a collector */
	PAUSE_DISK = 1 << 1,
};

enum end_reason {
	END_NONE,
	END_REQUEST,
	END_SHUTDOWN,
	END_RESTART,
	END_UNCONFIGURED,
	END_TARGET_EXITED,
	END_DURATION,
	END_MAX_SAMPLES,
	END_TRIGGER_COUNT,
	END_DISK,
	END_ERROR,
	END_STATE_LOST,
	END_REMOVED,
	END_REASON_COUNT,
};

struct run {
	struct session_options options;
	bool transient; /* it is one client's own view, and goes with that client's connection */

	/* What clients see. It follows the collector, so it may be a moment behind `pauses`. */
	enum session_state state;
	enum pause_reason paused_for; /* SESSION_PAUSED */
	enum end_reason end_reason;   /* END_NONE until it has ended */
	char *message;		      /* may be NULL */
	struct strings warnings;
	uint64_t started, ended; /* wall clock; `ended` is 0 until then */

	unsigned pauses;     /* a set of enum pause_reason */
	char *pause_message; /* with PAUSE_DISK: what is wrong */
	struct task_identities identities;

	struct session_totals totals;
	uint64_t filed_samples, filed_lost; /* in its closed files, the pruned ones included */
};

/* Copies the options. */
struct run *run_new(const struct session_options *options);
void run_destroy(struct run *run); /* takes NULL */
DEFINE_CLEANUP(struct run, run_destroy)

const char *session_state_name(enum session_state state);
/* END_NONE for a name that it does not know, or for NULL. */
enum end_reason end_reason_from_name(const char *name);

bool run_has_ended(const struct run *run);
/* Why it is in its state: "unit", "disk", "target-exited" and so on. NULL while it is running. */
const char *run_reason(const struct run *run);

/* `message` goes with PAUSE_DISK. */
void run_add_pause(struct run *run, enum pause_reason reason, const char *message);
void run_remove_pause(struct run *run, enum pause_reason reason);
/* For a run that goes on: waiting, running or paused. False if clients saw it so already. */
bool run_show(struct run *run, enum session_state state);
/* As failed if there is an error, and otherwise as stopped. */
void run_end(struct run *run, enum end_reason reason, const struct error *error);
/* Keeps the newest few, each once. False if it had this one already. */
bool run_warn(struct run *run, const char *warning);
/* For one that no longer applies. */
void run_withdraw_warning(struct run *run, const char *warning);

/* One of the totals, for the status, the saved state and the metrics. */
struct total_field {
	const char *name;
	size_t offset; /* in struct session_totals */
	const char *metric, *help;
};

/* NULL past the last one. */
const struct total_field *total_field_at(size_t index);
uint64_t run_total(const struct run *run, const struct total_field *field);

/* Adds the fields that a client sees: state, reason, options, totals and so on. */
void run_add_json(const struct run *run, struct json_object *object);
/* The reverse. */
struct error *run_from_json(struct json_object *object, struct run **ret) MUST_USE;
