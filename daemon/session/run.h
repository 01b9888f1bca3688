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

/* The reasons that the daemon acts on, as well as reports. */
#define REASON_REQUEST "request"
#define REASON_SHUTDOWN "shutdown"
#define REASON_RESTART "restart"
#define REASON_UNCONFIGURED "unconfigured"
#define REASON_TARGET_EXITED "target-exited"
#define REASON_ERROR "error"
#define REASON_STATE_LOST "state-lost"

struct run {
	struct session_options options;
	enum session_state state;
	char *reason, *message; /* may be NULL */
	struct strings warnings;
	uint64_t started, ended; /* wall clock; `ended` is 0 until then */
	bool paused;		 /* by a request, whatever the disk does */
	struct task_identities identities;

	struct session_totals totals;
	uint64_t filed_samples, filed_lost; /* in its closed files, the pruned ones included */
};

/* Copies the options. */
struct run *run_new(const struct session_options *options);
void run_destroy(struct run *run); /* takes NULL */
DEFINE_CLEANUP(struct run, run_destroy)

const char *session_state_name(enum session_state state);
bool run_has_ended(const struct run *run);
void run_set_state(struct run *run, enum session_state state, const char *reason,
		   const char *message);
/* As failed if there is an error, and otherwise as stopped. */
void run_end(struct run *run, const char *reason, const struct error *error);
/* Keeps the newest few, each once. False if it had this one already. */
bool run_warn(struct run *run, const char *warning);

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
