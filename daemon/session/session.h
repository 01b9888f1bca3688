/* A named session with its run and its files, and the table of them all. Main thread only. */
#pragma once

#include "daemon/collector/collector.h"
#include "daemon/config/config.h"
#include "daemon/loop/timer.h"
#include "daemon/loop/worker.h"
#include "daemon/session/run.h"
#include "daemon/session/session_event.h"
#include "daemon/storage/archive.h"
#include "daemon/storage/storage.h"

struct operation;
struct session_driver;

/* state_machine.h shows how one leads to another. */
enum session_phase {
	PHASE_IDLE,	 /* it has no run yet, or one that has ended */
	PHASE_PREPARING, /* its directory is being opened and its targets checked */
	PHASE_STARTING,	 /* its collector is opening the events */
	PHASE_ACTIVE,	 /* running, paused, or waiting for its unit */
	PHASE_STOPPING,	 /* its collector has been told to stop */
	PHASE_REMOVING,	 /* its directory is being deleted */
};

struct session {
	struct session_table *table;
	char *name;
	bool configured;
	struct run *run; /* NULL until the first start succeeds, and no client sees it till then */
	struct archive archive;

	/* Only the state machine changes these. */
	enum session_phase phase;
	struct run *launching;	      /* PREPARING, STARTING: a new run, or `run` to resume it */
	enum end_reason stop_reason;  /* STOPPING */
	struct operation *operations; /* a queue, whose first is under way */
	size_t operation_count;
	uint64_t launch_count;
	uint64_t last_request; /* the number last given to the collector */
	bool in_transition;

	/* The driver's, from STARTING to STOPPING. Others may only ask the collector questions. */
	struct collector *collector;
	int dir_fd;
	struct session_heartbeats heartbeats;

	struct {
		uint64_t wanted, done; /* counts of changes */
		uint64_t writing;      /* the change that is being written, or 0 */
		uint64_t time;	       /* CLOCK_MONOTONIC, of the last attempt */
		bool failed;
	} saving;

	struct session *prev, *next;
};

struct session_table {
	/* The service sets these up, and frees them. */
	const struct session_driver *driver;
	const struct config *config;
	const struct storage *storage;
	const struct host *host;
	struct catalog *catalog;
	struct event_base *base;
	struct mailbox *mailbox;
	struct worker *disk; /* changes the data directory, so its order matters */
	struct worker *jobs; /* anything else that may be slow */

	struct session *first; /* a list in order of name */
	struct observer *observers;
	bool private;  /* serves one `tracectl record`: saves and deletes nothing */
	bool restored; /* it is known which files there are, and which binaries they need */
	bool stopping;
};

#define SESSIONS_EACH(item, table)                                                                 \
	for (struct session *item = (table)->first; (item); (item) = (item)->next)

/* Gives the session of that name, which it adds if there is none. */
struct session *session_obtain(struct session_table *table, const char *name);
void session_destroy(struct session *session);

/* Also one that clients can't see yet. NULL if there is none. */
struct session *session_lookup(const struct session_table *table, const char *name);
/* For a client: ERROR_NO_SUCH_SESSION names those that there are. */
struct error *session_find(const struct session_table *table, const char *name,
			   struct session **ret) MUST_USE;

/* It has a collector, or is about to. */
bool session_is_active(const struct session *session);
/* The run that the collector works for. */
struct run *session_current_run(const struct session *session);
bool session_is_paused_for(const struct session *session, enum pause_reason reason);
/* False when no file is being written. `ret` has no binaries. */
bool session_open_file(const struct session *session, struct file_info *ret);

size_t sessions_active(const struct session_table *table);
/* Counts those that clients see. */
void sessions_count_states(const struct session_table *table, size_t counts[SESSION_STATE_COUNT]);

void sessions_add_observer(struct session_table *table, struct observer *observer);
void sessions_remove_observer(struct session_table *table, struct observer *observer);
void sessions_announce(const struct session_table *table, struct session_event event);
void session_announce(struct session *session, struct session_event event);
/* Logs the run's state and tells the observers. */
void session_announce_state(struct session *session);
/* Logs it and keeps it in the status, unless it is there already. */
void session_warn(struct session *session, const char *warning);
