/*
 * The requests that change a session. Each session takes them one at a time, in the order they
 * came, and answers each once its effect is saved.
 */
#pragma once

#include "daemon/session/session.h"

enum operation_kind {
	OPERATION_START,
	OPERATION_RESTORE, /* goes on with the run that an earlier daemon left */
	OPERATION_REOPEN,  /* goes on with the present run, in a directory that is made anew */
	OPERATION_STOP,
	OPERATION_PAUSE,
	OPERATION_RESUME,
	OPERATION_CUT,
	OPERATION_REMOVE,
};

struct outcome {
	struct error *error;
	struct file_info *file; /* OPERATION_CUT */
	bool changed;		/* a run has begun or ended */
	bool restarted;		/* one has ended for another to begin */
};

/* It borrows the outcome. After an error or a removal, the session may have no run. */
typedef void operation_done(void *context, const struct session *session,
			    const struct outcome *outcome);

struct operation {
	enum operation_kind kind;
	struct session_options options; /* OPERATION_START */
	bool ensure;			/* OPERATION_START */
	bool from_config;		/* the configuration asks for it, not a client */
	bool retry;	      /* OPERATION_START of a configured session that has failed */
	operation_done *done; /* may be NULL */
	void *context;

	enum { OPERATION_QUEUED, OPERATION_WORKING, OPERATION_SAVING } phase;
	uint64_t request; /* the number that the collector will answer, or 0 */
	uint64_t change;  /* OPERATION_SAVING: the one that it waits for */
	struct outcome outcome;
	struct operation *prev, *next;
};

struct operation *operation_new(enum operation_kind kind, operation_done *done, void *context);
void operation_destroy(struct operation *operation);
DEFINE_CLEANUP(struct operation, operation_destroy)

/* Takes the operation. Its `done` is called once, perhaps before this returns. */
void operation_submit(struct session *session, struct operation *operation);

/* The one that is waiting for the collector or for a job, or NULL. */
struct operation *operation_current(const struct session *session);
/* Ends the current one, and takes the error. The session may be gone afterwards. */
void operation_finish(struct session *session, struct error *error);
/* After a save: answers what waited for it, and goes on. The session may be gone afterwards. */
void operations_advance(struct session *session);

struct error *error_session_ended(const struct session *session) ERROR_RESULT;
struct error *error_shutting_down(void) ERROR_RESULT;
