#include "daemon/session/state_machine.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/session/saved_state.h"
#include "daemon/session/session_files.h"
#include "daemon/session/session_holds.h"
#include "daemon/session/start_checks.h"

#include <utlist.h>

/* Clients that send and leave at once are not bounded by the number of connections. */
#define MAX_OPERATIONS 2048

static void announce(struct session *session, enum session_event_kind kind,
		     const struct error *error)
{
	session_announce(session, (struct session_event){.kind = kind, .error = error});
}

/* The operation that is waiting for the driver, or NULL. */
static struct operation *working(const struct session *session)
{
	struct operation *first = session->operations;

	return first && first->step == OPERATION_WORKING ? first : NULL;
}

/* Ends the work of the first operation, and takes the error. The first error stands. */
static void finish(struct session *session, struct error *error)
{
	struct operation *operation = session->operations;
	bool refused = error && operation->step == OPERATION_QUEUED;

	if (operation->outcome.error)
		error_free(error);
	else
		operation->outcome.error = error;
	operation->step = OPERATION_SAVING;
	/* A policy's pauses and files are not the saved state's business, and the disk may be full.
	 */
	if (operation->origin == ORIGIN_POLICY && !operation->outcome.changed)
		return;
	if (!refused)
		saved_state_update(session);
	operation->change = session->saving.wanted;
}

/* ---- Launching and ending ---- */

/* Takes the run, unless it is the session's own. */
static void launch(struct session *session, struct run *run)
{
	session->phase = PHASE_PREPARING;
	session->launching = run;
	session->launch_count++;
	session->table->driver->prepare(session);
}

/* The launching run becomes the session's. */
static void commit_launch(struct session *session)
{
	if (session->launching != session->run)
		run_destroy(session->run);
	session->run = MOVE(session->launching);
	session->configured |= config_find_session(session->table->config, session->name) != NULL;
}

static void end_run(struct session *session, enum end_reason reason, const struct error *error)
{
	if (session->launching)
		commit_launch(session);
	session->phase = PHASE_IDLE;
	run_remove_pause(session->run, PAUSE_DISK);
	run_end(session->run, reason, error);
	session_announce_state(session);
}

static void stop_collector(struct session *session, enum end_reason reason)
{
	session->phase = PHASE_STOPPING;
	session->stop_reason = reason;
	session->table->driver->stop(session, reason == END_SHUTDOWN ? FILE_REASON_SHUTDOWN
								     : FILE_REASON_STOP);
}

static void remove_directory(struct session *session)
{
	session->phase = PHASE_REMOVING;
	session->table->driver->remove(session, session->run != NULL);
}

/* A policy's new attempt that fails as the last one did is nothing to announce. */
static bool fails_as_before(const struct session *session, const struct error *error)
{
	const struct operation *operation = working(session);
	AUTO_FREE char *message = error_text(error);

	return operation->origin == ORIGIN_POLICY && operation->kind == OPERATION_START &&
	       session->run && text_equal(session->run->message, message);
}

/* Takes the error. */
static void fail_launch(struct session *session, struct error *error)
{
	struct operation *operation = working(session);
	bool resuming = session->launching == session->run;
	bool falls_back = operation->outcome.restarted && !resuming;
	/* No client is waiting for these errors, so the status has to show them. */
	bool unattended = resuming || (operation->origin != ORIGIN_CLIENT && !falls_back);

	if (unattended)
		announce(session, SESSION_FAILED_UNATTENDED, error);
	if (unattended && !fails_as_before(session, error)) {
		end_run(session, END_ERROR, error);
		finish(session, error);
		return;
	}
	run_destroy(MOVE(session->launching));
	session->phase = PHASE_IDLE;
	operation->outcome.error = error;
	if (falls_back)
		launch(session, session->run);
	else if (!session->run)
		remove_directory(session);
	else
		finish(session, NULL);
}

/* ---- Operations. One that has something to wait for enters OPERATION_WORKING. ---- */

static struct error *error_ended(const struct session *session)
{
	return error_hint(error_new(ERROR_INVALID_REQUEST, "Session '%s' has ended (%s).",
				    session->name, run_reason(session->run)),
			  "Start it again first.");
}

/* Gives the number to ask the collector with. */
static uint64_t await_collector(struct session *session, struct operation *operation)
{
	operation->step = OPERATION_WORKING;
	operation->request = ++session->last_request;
	return operation->request;
}

/* For an operation that begins or ends a run. */
static void await_change(struct operation *operation)
{
	operation->step = OPERATION_WORKING;
	operation->outcome.changed = true;
}

static struct run *run_started_by(const struct operation *operation)
{
	struct run *run = run_new(&operation->options);

	run->transient = operation->transient;
	return run;
}

static struct error *begin_start(struct session *session, struct operation *operation)
{
	TRY(start_check(session, operation));
	if (session->phase == PHASE_IDLE) {
		await_change(operation);
		launch(session, run_started_by(operation));
	} else if (!session_options_equal(&operation->options, &session->run->options)) {
		await_change(operation);
		operation->outcome.restarted = true;
		stop_collector(session, END_RESTART);
	}
	return NULL;
}

static struct error *begin_restore(struct session *session, struct operation *operation)
{
	if (session->phase == PHASE_IDLE) {
		await_change(operation);
		launch(session, session->run);
	}
	return NULL;
}

static struct error *begin_reopen(struct session *session, struct operation *operation)
{
	if (session->phase == PHASE_ACTIVE) {
		await_change(operation);
		stop_collector(session, END_RESTART);
	}
	return NULL;
}

static struct error *begin_stop(struct session *session, struct operation *operation)
{
	announce(session, SESSION_STOP_REQUESTED, NULL);
	if (session->phase == PHASE_ACTIVE) {
		await_change(operation);
		stop_collector(session, operation->end_reason);
	}
	return NULL;
}

static struct error *begin_pause(struct session *session, struct operation *operation)
{
	if (session->phase != PHASE_ACTIVE)
		return error_ended(session);

	/* For the disk the open file is closed too, so the collector is told even if it is paused.
	 */
	bool for_disk = operation->pause_reason == PAUSE_DISK, was_paused = session->run->pauses;

	run_add_pause(session->run, operation->pause_reason, operation->pause_message);
	if (for_disk || !was_paused)
		session->table->driver->pause(session, for_disk,
					      await_collector(session, operation));
	return NULL;
}

static struct error *begin_resume(struct session *session, struct operation *operation)
{
	if (session->phase != PHASE_ACTIVE)
		return error_ended(session);
	if (!(session->run->pauses & operation->pause_reason))
		return NULL;
	run_remove_pause(session->run, operation->pause_reason);
	if (!session->run->pauses)
		session->table->driver->resume(session, await_collector(session, operation));
	else if (run_show(session->run, SESSION_PAUSED))
		session_announce_state(session);
	return NULL;
}

static struct error *begin_switch_output(struct session *session, struct operation *operation)
{
	const struct session_driver *driver = session->table->driver;
	struct file_info open;

	if (session->phase != PHASE_ACTIVE)
		return error_ended(session);
	if (session->run->pauses & PAUSE_DISK)
		return error_new(ERROR_FAILED, "Session '%s' can't write a file now: %s",
				 session->name, session->run->pause_message);
	if (operation->origin != ORIGIN_POLICY)
		driver->switch_output(session, operation->file_reason,
				      await_collector(session, operation));
	else if (session_open_file(session, &open) && open.sequence == operation->sequence)
		driver->switch_output(session, operation->file_reason, 0);
	return NULL;
}

static struct error *begin_remove(struct session *session, struct operation *operation)
{
	if (session->configured)
		return error_hint(error_new(ERROR_INVALID_REQUEST,
					    "Session '%s' is in the configuration.", session->name),
				  "Take its section out and reload first.");
	if (session->phase != PHASE_IDLE)
		return error_hint(error_new(ERROR_BUSY, "Session '%s' is still %s.", session->name,
					    session_state_name(session->run->state)),
				  "Stop it first.");
	if (session->archive.ranks[RANK_HELD].count)
		return error_hint(
			error_new(ERROR_BUSY, "Session '%s' has held files.", session->name),
			"'tracectl files %s' shows why, and 'tracectl release %s' releases them.",
			session->name, session->name);
	operation->step = OPERATION_WORKING;
	remove_directory(session);
	return NULL;
}

static struct error *(*const beginnings[])(struct session *, struct operation *) = {
	[OPERATION_START] = begin_start,
	[OPERATION_RESTORE] = begin_restore,
	[OPERATION_REOPEN] = begin_reopen,
	[OPERATION_STOP] = begin_stop,
	[OPERATION_PAUSE] = begin_pause,
	[OPERATION_RESUME] = begin_resume,
	[OPERATION_SWITCH_OUTPUT] = begin_switch_output,
	[OPERATION_HOLD] = session_change_holds,
	[OPERATION_RELEASE] = session_change_holds,
	[OPERATION_REMOVE] = begin_remove,
};

static bool is_outdated(const struct session *session, const struct operation *operation)
{
	return operation->origin == ORIGIN_POLICY &&
	       (operation->launch_count != session->launch_count ||
		(session->phase != PHASE_ACTIVE && operation->kind != OPERATION_START));
}

static struct error *begin(struct session *session, struct operation *operation)
{
	struct session *found;

	if (session->table->stopping)
		return error_shutting_down();
	if (operation->kind != OPERATION_START && !session->run)
		return session_find(session->table, session->name, &found);
	if (is_outdated(session, operation))
		return NULL;
	return beginnings[operation->kind](session, operation);
}

/* ---- The queue ---- */

static void answer(const struct session *session, struct operation *operation)
{
	if (operation->done)
		operation->done(operation->context, session, &operation->outcome);
	operation_destroy(operation);
}

/* Every transition ends here. What observers have submitted during it now has its turn. */
static void run_queue(struct session *session)
{
	session->in_transition = true;
	for (struct operation *operation; (operation = session->operations);) {
		if (operation->step == OPERATION_QUEUED) {
			struct error *refusal = begin(session, operation);

			if (operation->step == OPERATION_QUEUED)
				finish(session, refusal);
		}
		if (operation->step == OPERATION_WORKING ||
		    operation->change > session->saving.done)
			break;
		DL_DELETE(session->operations, operation);
		session->operation_count--;
		answer(session, operation);
	}
	session->in_transition = false;
	if (!session->run && !session->operations)
		session_destroy(session);
}

void session_submit(struct session *session, struct operation *operation)
{
	if (session->operation_count >= MAX_OPERATIONS && operation->origin == ORIGIN_CLIENT) {
		operation->outcome.error =
			error_new(ERROR_BUSY, "Session '%s' has %d requests waiting.",
				  session->name, MAX_OPERATIONS);
		answer(session, operation);
		return;
	}
	operation->launch_count = session->launch_count;
	DL_APPEND(session->operations, operation);
	session->operation_count++;
	if (!session->in_transition)
		run_queue(session);
}

/* It does not queue, since the operation under way may be waiting for a disk that hangs. */
void sessions_shut_down(struct session_table *table)
{
	table->stopping = true;
	sessions_announce(table, (struct session_event){.kind = SESSIONS_SHUTTING_DOWN});
	SESSIONS_EACH(session, table)
		if (session->phase == PHASE_ACTIVE)
			stop_collector(session, END_SHUTDOWN);
}

/* ---- The driver's results ---- */

static struct error *start_collector(struct session *session, struct preparation *preparation)
{
	struct admission admission = {.free_space = preparation->free_space};
	struct run *run = session->launching;

	if (preparation->reused_pids)
		session_warn(session, "Some targets ended while nothing was recording.");
	session_announce(session, (struct session_event){.kind = SESSION_LAUNCHING,
							 .admission = &admission});
	if (admission.disk_trouble)
		run_add_pause(run, PAUSE_DISK, admission.disk_trouble);
	free(admission.disk_trouble);
	session->phase = PHASE_STARTING;
	return session->table->driver->start(session, preparation,
					     run == session->run || (run->pauses & PAUSE_DISK) ||
						     working(session)->origin != ORIGIN_CLIENT);
}

static struct error *use_preparation(struct session *session, struct preparation *preparation)
{
	const struct session_options *options = &preparation->options;
	bool targets_gone =
		preparation->reused_pids && !options->pids.count && !options->tids.count;

	session_announce(session, (struct session_event){.kind = SESSION_DIRECTORY_OPENED,
							 .dir_fd = preparation->dir_fd});
	session_add_recovered_files(session, &preparation->recovery);
	session_drop_unused_holds(session);
	if (session->launching != session->run) {
		session->launching->identities = preparation->identities;
		preparation->identities = (struct task_identities){0};
	}
	if (!targets_gone && !session->table->stopping)
		return start_collector(session, preparation);
	end_run(session, targets_gone ? END_TARGET_EXITED : END_SHUTDOWN, NULL);
	finish(session, NULL);
	return NULL;
}

void session_on_prepared(struct session *session, struct preparation *preparation,
			 struct error *error)
{
	session->in_transition = true;
	if (!error)
		error = use_preparation(session, preparation);
	if (error)
		fail_launch(session, error);
	run_queue(session);
}

static bool answers_operation(const struct session *session, const struct notice *notice)
{
	return notice->request && working(session) && working(session)->request == notice->request;
}

static void on_state(struct session *session, const struct notice *notice, enum session_state state)
{
	bool launched = session->phase == PHASE_STARTING;

	if (launched) {
		commit_launch(session);
		session->phase = PHASE_ACTIVE;
	}
	if (run_show(session->run, state) || launched)
		session_announce_state(session);
	if (launched || answers_operation(session, notice))
		finish(session, NULL);
	if (launched && session->table->stopping)
		stop_collector(session, END_SHUTDOWN);
}

static void on_file(struct session *session, const struct notice *notice, const struct error *error)
{
	if (notice->file)
		session_add_closed_file(session, notice->file);
	if (!answers_operation(session, notice))
		return;
	if (notice->file) {
		working(session)->outcome.file = NEW(struct file_info);
		file_info_copy(working(session)->outcome.file, notice->file);
	}
	finish(session, notice->file ? NULL : error_copy(error));
}

static void on_ended(struct session *session, const struct notice *notice,
		     const struct error *error)
{
	struct operation *operation = working(session);
	enum session_phase phase = session->phase;
	enum end_reason reason = end_reason_from_name(notice->reason);

	announce(session, SESSION_COLLECTOR_ENDED, NULL);
	if (phase == PHASE_STARTING && error) {
		fail_launch(session, error_copy(error));
		return;
	}
	/* The collector knows only that it was asked to stop, and may have ended by itself first.
	 */
	if (phase == PHASE_STOPPING && reason == END_REQUEST)
		reason = session->stop_reason;
	if (phase == PHASE_ACTIVE && error)
		announce(session, SESSION_FAILED_UNATTENDED, error);
	end_run(session, reason, error);

	if (!operation) {
		saved_state_update(session);
	} else if (phase == PHASE_STOPPING && operation->kind == OPERATION_START) {
		launch(session, run_started_by(operation));
	} else if (phase == PHASE_STOPPING && operation->kind == OPERATION_REOPEN) {
		launch(session, session->run);
	} else {
		operation->outcome.changed = true; /* so that the end is saved, whoever asked */
		finish(session, operation->request ? error_ended(session) : NULL);
	}
}

static void on_warning(struct session *session, const struct error *error)
{
	AUTO_FREE char *text = error_text(error);

	session_warn(session, text);
}

void session_on_notice(struct session *session, const struct notice *notice, struct error *error)
{
	session->in_transition = true;
	switch (notice->kind) {
	case NOTICE_RUNNING:
		on_state(session, notice, SESSION_RUNNING);
		break;
	case NOTICE_WAITING:
		on_state(session, notice, SESSION_WAITING);
		break;
	case NOTICE_PAUSED:
		on_state(session, notice, SESSION_PAUSED);
		break;
	case NOTICE_WARNING:
		on_warning(session, error);
		break;
	case NOTICE_LOSS:
		announce(session, SESSION_LOST_DATA, NULL);
		break;
	case NOTICE_TRIGGER:
		session_announce(session, (struct session_event){.kind = SESSION_TRIGGERED,
								 .trigger = notice->trigger});
		break;
	case NOTICE_FILE:
		on_file(session, notice, error);
		break;
	case NOTICE_DISK_FAULT:
		session_warn(session, error->message);
		announce(session, SESSION_WRITE_FAILED, error);
		break;
	case NOTICE_ENDED:
		on_ended(session, notice, error);
		break;
	}
	error_free(error);
	run_queue(session);
}

void session_on_removed(struct session *session, struct error *error)
{
	session->in_transition = true;
	session->phase = PHASE_IDLE;
	if (!error) {
		archive_clear(&session->archive);
		if (session->run) {
			session->run->end_reason = END_REMOVED;
			free(MOVE(session->run->message));
			log_session(LOG_INFO, session->name, "removed");
		}
		announce(session, SESSION_REMOVED, NULL);
		run_destroy(MOVE(session->run));
	}
	finish(session, error);
	run_queue(session);
}

void session_on_saved(struct session *session, struct error *error)
{
	session->in_transition = true;
	saved_state_on_written(session, error);
	run_queue(session);
}
