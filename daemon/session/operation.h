/* A request to change a session, from a client, the configuration or a policy. */
#pragma once

#include "daemon/session/session.h"

enum operation_kind {
	OPERATION_START,
	OPERATION_RESTORE, /* goes on with the run that an earlier daemon left */
	OPERATION_REOPEN,  /* goes on with the present run, in a directory that is made anew */
	OPERATION_STOP,
	OPERATION_PAUSE,
	OPERATION_RESUME,
	OPERATION_SWITCH_OUTPUT, /* closes the open file, or takes a snapshot */
	OPERATION_HOLD,
	OPERATION_RELEASE,
	OPERATION_REMOVE,
};

enum operation_origin {
	ORIGIN_CLIENT,
	ORIGIN_CONFIG,
	/*
	 * A policy acts on what it has just seen. So its operation is dropped if by its turn
	 * another collector has been launched or, unless it is a start, the collector has ended.
	 */
	ORIGIN_POLICY,
};

struct outcome {
	struct error *error;
	/* What a client's SWITCH_OUTPUT has closed, or the open file that HOLD or RELEASE covers.
	 */
	struct file_info *file;
	struct archived_files files; /* HOLD, RELEASE: copies of the closed ones */
	bool changed;		     /* a run has begun or ended */
	bool restarted;		     /* one has ended for another to begin */
};

/* It borrows the outcome. After an error or a removal, the session may have no run. */
typedef void operation_done(void *context, const struct session *session,
			    const struct outcome *outcome);

struct operation {
	enum operation_kind kind;
	enum operation_origin origin;
	operation_done *done; /* may be NULL */
	void *context;

	/* The arguments. Each reason is that of a client's request unless it is changed. */
	struct session_options options; /* START */
	bool ensure, transient;		/* START */
	enum end_reason end_reason;	/* STOP */
	enum pause_reason pause_reason; /* PAUSE, RESUME */
	char *pause_message;		/* PAUSE for the disk; owned */
	enum file_reason file_reason;	/* SWITCH_OUTPUT */
	uint64_t sequence;		/* a policy's SWITCH_OUTPUT: only if this file is open */
	uint64_t since, until;		/* HOLD, RELEASE: wall clock, inclusive */
	char *note;			/* HOLD; owned, and may be NULL */

	/* The state machine's. */
	enum { OPERATION_QUEUED, OPERATION_WORKING, OPERATION_SAVING } step;
	uint64_t launch_count; /* the session's, when it was submitted */
	uint64_t request;      /* the number that the collector will answer, or 0 */
	uint64_t change;       /* OPERATION_SAVING: the one that it waits for */
	struct outcome outcome;
	struct operation *prev, *next;
};

struct operation *operation_new(enum operation_kind kind, enum operation_origin origin,
				operation_done *done, void *context);
void operation_destroy(struct operation *operation);
DEFINE_CLEANUP(struct operation, operation_destroy)

/* Copies them. */
void operation_set_options(struct operation *operation, const struct session_options *options);

struct error *error_shutting_down(void) ERROR_RESULT;
