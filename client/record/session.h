/* The one session behind a run of `record`, in a private daemon or in one that is already there. */
#pragma once

#include "client/link/mirror.h"
#include "client/record/interrupts.h"
#include "client/record/output.h"
#include "common/protocol/options.h"

#include <pthread.h>

struct record_session {
	/* Changes to these are made under the lock, since record_session_abandon reads them. */
	pthread_mutex_t lock;
	struct link *link;
	pid_t daemon;	       /* the private one, or 0 */
	const char *workspace; /* the output's */
	char *name;	       /* from when the session is asked for; NULL if that fails */
	bool has_recording;    /* which has not reached the output yet */

	struct interrupts *interrupts;	   /* borrowed */
	struct json_object *status, *file; /* the latest status; the saved file, or NULL */
	size_t warnings_shown;
	bool first_file_only;
	bool disposable; /* it is read while it runs, so its files are never worth keeping */
};

#define RECORD_SESSION_NONE ((struct record_session){.lock = PTHREAD_MUTEX_INITIALIZER})

/* A NULL address means a private daemon. */
struct error *record_session_connect(struct record_session *session,
				     const struct link_address *address,
				     const struct output *output) MUST_USE;
struct error *record_session_start(struct record_session *session,
				   const struct session_options *options) MUST_USE;
/* Asks for the status. */
struct error *record_session_check(struct record_session *session, bool *ret_ended) MUST_USE;
struct error *record_session_stop(struct record_session *session) MUST_USE;
/* Why it has failed, by its latest status; or NULL. */
struct error *record_session_failure(const struct record_session *session) MUST_USE;
/* The local paths of its `files`. Those of a service are copied, from that wall-clock time on. */
struct error *record_session_gather(struct record_session *session, const struct output *output,
				    struct json_object *files, uint64_t since,
				    struct mirror_result *ret) MUST_USE;
/* Stops the session and moves its file to the output. */
struct error *record_session_save(struct record_session *session, struct output *output) MUST_USE;
/* Leaves nothing in the daemon, unless that has a recording that could not be saved. */
void record_session_clear(struct record_session *session);
/*
 * For interrupts_start, with the session as its context. It stops the session without waiting for
 * an answer, and says where anything that was recorded is.
 */
void record_session_abandon(void *context);
