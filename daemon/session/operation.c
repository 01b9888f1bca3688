#include "daemon/session/operation.h"

#include "common/base/log.h"
#include "daemon/session/launch.h"
#include "daemon/session/notices.h"
#include "daemon/session/on_file.h"
#include "daemon/session/pruner.h"
#include "daemon/session/retry.h"
#include "daemon/session/saved_state.h"

#include <utlist.h>

/* Clients that send and leave at once are not bounded by the number of connections. */
#define MAX_OPERATIONS 2048

struct operation *operation_new(enum operation_kind kind, operation_done *done, void *context)
{
	struct operation *operation = NEW(struct operation);

	operation->kind = kind;
	operation->done = done;
	operation->context = context;
	session_options_init(&operation->options);
	return operation;
}

void operation_destroy(struct operation *operation)
{
	session_options_clear(&operation->options);
	error_free(operation->outcome.error);
	if (operation->outcome.file)
		archive_file_free(operation->outcome.file);
	free(operation);
}

struct error *error_session_ended(const struct session *session)
{
	return error_hint(error_new(ERROR_INVALID_REQUEST, "Session '%s' has ended (%s).",
				    session->name, session->run->reason),
			  "Start it again first.");
}

struct error *error_shutting_down(void)
{
	return error_new(ERROR_BUSY, "The daemon is shutting down.");
}

/* Marks an operation as waiting for the collector, and gives the number to ask with. */
static uint64_t await_collector(struct session *session, struct operation *operation)
{
	operation->phase = OPERATION_WORKING;
	operation->request = ++session->last_request;
	return operation->request;
}

static void begin_stop(struct session *session, struct operation *operation)
{
	retry_cancel(session);
	if (!session->collector)
		return;
	operation->phase = OPERATION_WORKING;
	operation->outcome.changed = true;
	session_stop_collector(session,
			       operation->from_config ? REASON_UNCONFIGURED : REASON_REQUEST);
}

static struct error *begin_pause(struct session *session, struct operation *operation, bool paused)
{
	if (!session->collector)
		return error_session_ended(session);
	if (session->run->paused == paused)
		return NULL;
	session->run->paused = paused;
	if (session->disk.trouble)
		session_show_paused(session);
	else if (paused)
		collector_pause(session->collector, false, await_collector(session, operation));
	else
		collector_resume(session->collector, await_collector(session, operation));
	return NULL;
}

static struct error *begin_cut(struct session *session, struct operation *operation)
{
	if (!session->collector)
		return error_session_ended(session);
	if (session->disk.trouble)
		return error_new(ERROR_FAILED, "Session '%s' can't write a file now: %s",
				 session->name, session->disk.trouble);
	collector_switch_output(session->collector, FILE_REASON_REQUEST,
				await_collector(session, operation));
	return NULL;
}

static struct error *remove_files(void *context)
{
	const struct session *session = context;

	return storage_remove_session(session->service->storage, session->name);
}

static void on_files_removed(void *context, struct error *error)
{
	struct session *session = context;

	session->removing = false;
	if (!error) {
		pruner_forget_files(session);
		on_file_forget(session);
		run_set_state(session->run, session->run->state, "removed", NULL);
		log_session(LOG_INFO, session->name, "removed");
		session_announce(session, (struct news){.kind = NEWS_STATE, .last = true});
		run_destroy(MOVE(session->run));
	}
	operation_finish(session, error);
}

static struct error *begin_remove(struct session *session, struct operation *operation)
{
	if (session->configured)
		return error_hint(error_new(ERROR_INVALID_REQUEST,
					    "Session '%s' is in the configuration.", session->name),
				  "Take its section out and reload first.");
	if (session->collector)
		return error_hint(error_new(ERROR_BUSY, "Session '%s' is still %s.", session->name,
					    session_state_name(session->run->state)),
				  "Stop it first.");
	operation->phase = OPERATION_WORKING;
	session->removing = true;
	worker_submit(session->service->disk, remove_files, on_files_removed, session);
	return NULL;
}

/* An operation that has something to wait for enters OPERATION_WORKING. */
static struct error *begin(struct session *session, struct operation *operation)
{
	struct session *found;

	if (session->service->stopping)
		return error_shutting_down();
	if (operation->kind != OPERATION_START && !session->run)
		return session_find(session->service, session->name, &found);
	switch (operation->kind) {
	case OPERATION_START:
		return launch_start(session, operation);
	case OPERATION_RESTORE:
		launch_restore(session, operation);
		break;
	case OPERATION_REOPEN:
		launch_reopen(session, operation);
		break;
	case OPERATION_STOP:
		begin_stop(session, operation);
		break;
	case OPERATION_PAUSE:
	case OPERATION_RESUME:
		return begin_pause(session, operation, operation->kind == OPERATION_PAUSE);
	case OPERATION_CUT:
		return begin_cut(session, operation);
	case OPERATION_REMOVE:
		return begin_remove(session, operation);
	}
	return NULL;
}

static void answer(const struct session *session, struct operation *operation)
{
	if (operation->done)
		operation->done(operation->context, session, &operation->outcome);
	operation_destroy(operation);
}

static void await_save(struct session *session, struct operation *operation, bool changed)
{
	operation->phase = OPERATION_SAVING;
	if (changed)
		saved_state_update(session);
	operation->change = session->saving.wanted;
}

void operations_advance(struct session *session)
{
	for (struct operation *operation; (operation = session->operations);) {
		if (operation->phase == OPERATION_QUEUED)
			operation->outcome.error = begin(session, operation);
		if (operation->phase == OPERATION_QUEUED)
			await_save(session, operation, !operation->outcome.error);
		if (operation->phase == OPERATION_WORKING ||
		    operation->change > session->saving.done)
			return;
		DL_DELETE(session->operations, operation);
		session->operation_count--;
		answer(session, operation);
	}
	if (!session->run)
		session_destroy(session);
}

void operation_submit(struct session *session, struct operation *operation)
{
	if (session->operation_count >= MAX_OPERATIONS && !operation->from_config) {
		operation->outcome.error =
			error_new(ERROR_BUSY, "Session '%s' has %d requests waiting.",
				  session->name, MAX_OPERATIONS);
		answer(session, operation);
		return;
	}
	DL_APPEND(session->operations, operation);
	session->operation_count++;
	operations_advance(session);
}

struct operation *operation_current(const struct session *session)
{
	struct operation *first = session->operations;

	return first && first->phase == OPERATION_WORKING ? first : NULL;
}

void operation_finish(struct session *session, struct error *error)
{
	struct operation *operation = session->operations;

	/* A start that falls back on the earlier options keeps the error that made it. */
	if (operation->outcome.error)
		error_free(error);
	else
		operation->outcome.error = error;
	await_save(session, operation, true);
	operations_advance(session);
}
