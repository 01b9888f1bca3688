#include "daemon/session/notices.h"

#include "common/base/text.h"
#include "daemon/session/disk_watch.h"
#include "daemon/session/launch.h"
#include "daemon/session/pruner.h"
#include "daemon/session/retry.h"
#include "daemon/session/saved_state.h"
#include "daemon/session/session_files.h"

struct posted_notice {
	struct session *session;
	struct notice notice;
};

static void show_state(struct session *session, enum session_state state, const char *reason,
		       const char *message)
{
	struct run *run = session->run;

	if (run->state == state && text_equal(run->reason, reason) &&
	    text_equal(run->message, message))
		return;
	run_set_state(run, state, reason, message);
	session_announce_state(session);
}

void session_show_paused(struct session *session)
{
	if (session->disk.trouble)
		show_state(session, SESSION_PAUSED, "disk", session->disk.trouble);
	else if (session->run->paused)
		show_state(session, SESSION_PAUSED, REASON_REQUEST, NULL);
}

/* The operation that the notice answers, or NULL. */
static struct operation *answered_operation(const struct session *session,
					    const struct notice *notice)
{
	struct operation *operation = operation_current(session);

	return operation && notice->request && operation->request == notice->request ? operation
										     : NULL;
}

static void on_state(struct session *session, const struct notice *notice)
{
	bool launched = session->launching != NULL;

	if (launched)
		launch_commit(session);
	if (notice->kind == NOTICE_RUNNING)
		show_state(session, SESSION_RUNNING, NULL, NULL);
	else if (notice->kind == NOTICE_WAITING)
		show_state(session, SESSION_WAITING, "unit", "The unit is not running.");
	else if (session->disk.trouble || session->run->paused)
		session_show_paused(session);
	else /* The disk has recovered already, and the resume is on its way. */
		show_state(session, SESSION_PAUSED, "disk", NULL);
	if (launched)
		pruner_apply(session);
	if (launched || answered_operation(session, notice))
		operation_finish(session, NULL);
}

static void on_file(struct session *session, struct notice *notice)
{
	struct operation *operation = answered_operation(session, notice);
	struct file_info *file = notice->file;

	if (file && operation) {
		operation->outcome.file = NEW(struct file_info);
		file_info_copy(operation->outcome.file, file);
	}
	if (file)
		session_files_add_closed(session, file);
	if (operation)
		operation_finish(session, file ? NULL : MOVE(notice->error));
}

static void on_ended(struct session *session, struct notice *notice)
{
	struct operation *operation = operation_current(session);
	bool was_told = text_equal(notice->reason, REASON_REQUEST) && session->stop_reason;
	const char *reason = was_told ? session->stop_reason : notice->reason;
	bool launching = session->launching != NULL;

	collector_free(MOVE(session->collector));
	fd_close(&session->dir_fd);
	session->stop_reason = NULL;
	free(MOVE(session->disk.trouble));
	pruner_request_sweep(session->service->pruner);
	disk_watch_wake(session->service->disk_watch);
	if (launching && notice->error) {
		launch_fail(session, MOVE(notice->error));
		return;
	}
	if (launching)
		launch_commit(session);
	if (notice->error && !operation)
		retry_later(session, notice->error);
	run_end(session->run, reason, notice->error);
	session_announce_state(session);
	pruner_apply(session);
	session_files_add_leftovers(session);

	if (!operation)
		saved_state_update(session);
	else if (!launching &&
		 (operation->kind == OPERATION_START || operation->kind == OPERATION_REOPEN))
		launch_replacement(session);
	else
		operation_finish(session, operation->request ? error_session_ended(session) : NULL);
}

static void on_warning(struct session *session, const struct error *error)
{
	AUTO_FREE char *text = error_text(error);

	session_warn(session, text);
}

static void deliver(void *context)
{
	AUTO_FREE struct posted_notice *posted = context;
	struct session *session = posted->session;
	struct notice *notice = &posted->notice;

	switch (notice->kind) {
	case NOTICE_RUNNING:
	case NOTICE_WAITING:
	case NOTICE_PAUSED:
		on_state(session, notice);
		break;
	case NOTICE_WARNING:
		on_warning(session, notice->error);
		break;
	case NOTICE_LOSS:
		session_announce(session, (struct news){.kind = NEWS_LOSS});
		break;
	case NOTICE_TRIGGER:
		session_announce(session,
				 (struct news){.kind = NEWS_TRIGGER, .trigger = notice->trigger});
		break;
	case NOTICE_FILE:
		on_file(session, notice);
		break;
	case NOTICE_DISK_FAULT:
		disk_watch_fault(session, notice->error);
		break;
	case NOTICE_ENDED:
		on_ended(session, notice);
		break;
	}
	error_free(notice->error);
	free(notice->trigger);
}

static void post(void *context, struct notice notice)
{
	struct session *session = context;
	struct posted_notice posted = {.session = session, .notice = notice};

	mailbox_post(session->service->mailbox, deliver, xmemdup(&posted, sizeof(posted)));
}

struct notifier session_notifier(struct session *session)
{
	return (struct notifier){.post = post, .context = session};
}
