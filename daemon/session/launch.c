#include "daemon/session/launch.h"

#include "common/base/text.h"
#include "daemon/session/deletions.h"
#include "daemon/session/disk_watch.h"
#include "daemon/session/notices.h"
#include "daemon/session/pruner.h"
#include "daemon/session/retry.h"
#include "daemon/session/session_files.h"

#include <inttypes.h>

/* What has to be asked of the disk and of /proc first. The job has it to itself. */
struct preparation {
	struct session *session;
	bool resuming;
	struct session_options options;	   /* as the collector gets them */
	size_t reused_pids;		   /* targets that are no longer the same tasks */
	struct task_identities identities; /* of a new run */
	int dir_fd;
	struct archive recovered;
	struct strings problems;
	uint64_t free_space;
};

static void preparation_destroy(struct preparation *preparation)
{
	session_options_clear(&preparation->options);
	task_identities_clear(&preparation->identities);
	fd_close(&preparation->dir_fd);
	archive_clear(&preparation->recovered);
	strings_clear(&preparation->problems);
	free(preparation);
}
DEFINE_CLEANUP(struct preparation, preparation_destroy)

static struct error *prepare(void *context)
{
	struct preparation *preparation = context;
	const struct session *session = preparation->session;
	const struct service *service = session->service;

	TRY(storage_open_session(service->storage, session->name, &preparation->dir_fd));
	TRY(archive_recover(&preparation->recovered, preparation->dir_fd, UINT64_MAX,
			    &preparation->problems));
	preparation->free_space = storage_free_space(service->storage);
	if (preparation->resuming)
		preparation->reused_pids = task_identities_drop_reused_pids(
			service->host, &session->launching->identities, &preparation->options);
	else
		task_identities_record(service->host, &preparation->options,
				       &preparation->identities);
	return NULL;
}

static struct error *start_collector(struct session *session, struct preparation *preparation)
{
	struct service *service = session->service;
	struct run *run = session->launching;

	disk_watch_admit(session, preparation->free_space);

	const struct collector_config config = {
		.session = session->name,
		.options = &preparation->options,
		.host = service->host,
		.catalog = service->catalog,
		.dir_fd = preparation->dir_fd,
		.first_sequence = session->archive.last_sequence + 1,
		.awaits_disk = preparation->resuming || operation_current(session)->from_config ||
			       session->disk.trouble,
		.totals = &run->totals,
		.notifier = session_notifier(session),
		.started = run->started,
		.interrupted = run->ended,
		.identities = preparation->resuming ? &run->identities : NULL,
		.paused = run->paused || session->disk.trouble,
	};

	TRY(collector_start(&config, &session->collector));
	session->dir_fd = MOVE_FD(preparation->dir_fd);
	return NULL;
}

/* For a resumed run that ends before it has a collector. */
static void end_unlaunched(struct session *session, const char *reason)
{
	launch_commit(session);
	run_end(session->run, reason, NULL);
	session_announce_state(session);
	operation_finish(session, NULL);
}

static void on_prepared(void *context, struct error *error)
{
	AUTO(preparation_destroy) struct preparation *preparation = context;
	struct session *session = preparation->session;

	if (error) {
		launch_fail(session, error);
		return;
	}
	deletions_watch(session, preparation->dir_fd);
	session_files_add_recovered(session, &preparation->recovered, &preparation->problems);
	if (!preparation->resuming) {
		session->launching->identities = preparation->identities;
		preparation->identities = (struct task_identities){0};
	}
	if (preparation->reused_pids && !preparation->options.pids.count &&
	    !preparation->options.tids.count) {
		end_unlaunched(session, REASON_TARGET_EXITED);
		return;
	}
	if (session->service->stopping) {
		end_unlaunched(session, REASON_SHUTDOWN);
		return;
	}
	if (preparation->reused_pids)
		session_warn(session, "Some targets ended while nothing was recording.");
	error = start_collector(session, preparation);
	if (error)
		launch_fail(session, error);
}

/* Takes the run, unless it is the session's own. */
static void launch(struct session *session, struct run *run)
{
	struct preparation *preparation = NEW(struct preparation);

	session->launching = run;
	preparation->session = session;
	preparation->resuming = run == session->run;
	preparation->dir_fd = -1;
	session_options_copy(&preparation->options, &run->options);
	if (preparation->resuming)
		preparation->options.on_exec = false;
	worker_submit(session->service->disk, prepare, on_prepared, preparation);
}

/* A client that gives no options for a configured session means those of its section. */
static struct error *settle_options(const struct session *session, struct operation *operation)
{
	const struct configured_session *section =
		config_find_session(session->service->config, session->name);

	if (operation->from_config)
		return NULL;
	if (section && !operation->options.given) {
		session_options_clear(&operation->options);
		session_options_copy(&operation->options, &section->options);
	} else if (session->run) {
		session_options_inherit_limits(&operation->options, &session->run->options);
	}
	return session_options_check(&operation->options);
}

static struct error *check_room(const struct service *service)
{
	uint64_t limit = service->config->daemon.max_sessions;

	if (!limit || sessions_active(service) < limit)
		return NULL;
	return error_hint(error_new(ERROR_BUSY,
				    "The daemon is at its limit of %" PRIu64 " active sessions.",
				    limit),
			  "Stop one, or raise max-sessions in the configuration.");
}

struct error *launch_start(struct session *session, struct operation *operation)
{
	if (session->collector && !operation->ensure)
		return error_hint(error_new(ERROR_SESSION_EXISTS, "Session '%s' is already %s.",
					    session->name, session_state_name(session->run->state)),
				  "Stop it, choose another name, or start it with --ensure.");
	TRY(settle_options(session, operation));
	if (!session->collector) {
		TRY(check_room(session->service));
		launch(session, run_new(&operation->options));
	} else if (session_options_equal(&operation->options, &session->run->options)) {
		return NULL;
	} else {
		operation->outcome.restarted = true;
		session_stop_collector(session, REASON_RESTART);
	}
	operation->phase = OPERATION_WORKING;
	operation->outcome.changed = true;
	return NULL;
}

void launch_restore(struct session *session, struct operation *operation)
{
	operation->phase = OPERATION_WORKING;
	launch(session, session->run);
}

void launch_reopen(struct session *session, struct operation *operation)
{
	if (!session->collector)
		return;
	operation->phase = OPERATION_WORKING;
	session_stop_collector(session, REASON_RESTART);
}

void launch_replacement(struct session *session)
{
	const struct operation *operation = operation_current(session);

	launch(session,
	       operation->kind == OPERATION_REOPEN ? session->run : run_new(&operation->options));
}

void launch_commit(struct session *session)
{
	if (session->launching != session->run)
		run_destroy(session->run);
	session->run = MOVE(session->launching);
	if (!session->configured)
		session->configured =
			config_find_session(session->service->config, session->name) != NULL;
}

static bool uses_pmu(const struct session_options *options, const char *pmu)
{
	VECTOR_EACH(event, &options->events)
		if (strstr(*event, pmu))
			return true;
	return false;
}

/* The kernel says only that the PMU is taken. */
static struct error *name_pmu_holders(const struct session *session, struct error *error)
{
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};
	const char *pmu = NULL;

	SESSIONS_EACH(other, session->service) {
		const char *held = other->collector ? collector_aux_pmu(other->collector) : NULL;

		if (!held || !uses_pmu(&session->launching->options, held))
			continue;
		pmu = held;
		buffer_printf(&names, "%s'%s'", names.size ? ", " : "", other->name);
	}
	if (!pmu)
		return error;

	AUTO_FREE char *cause = error->message;

	error->message = xasprintf("%s Session %s holds %s.", cause, buffer_text(&names), pmu);
	return error_hint(error, "Stop %s first.", buffer_text(&names));
}

static struct error *abandon_directory(void *context)
{
	const struct session *session = context;

	storage_abandon_session(session->service->storage, session->name);
	return NULL;
}

static void on_abandoned(void *context, struct error *error)
{
	pruner_forget_files(context);
	operation_finish(context, error);
}

/* A retry that fails as the last attempt did is no news. */
static bool fails_as_before(const struct session *session, const struct error *error)
{
	AUTO_FREE char *message = error_text(error);

	return operation_current(session)->retry && text_equal(session->run->message, message);
}

void launch_fail(struct session *session, struct error *error)
{
	struct operation *operation = operation_current(session);
	bool resuming = session->launching == session->run;
	bool falls_back = operation->outcome.restarted && !resuming;
	/* No client is waiting for these errors, so the status has to show them. */
	bool unattended = resuming || (operation->from_config && !falls_back);

	free(MOVE(session->disk.trouble));
	if (error->kind == ERROR_BUSY)
		error = name_pmu_holders(session, error);
	if (unattended)
		retry_later(session, error);
	if (unattended && !fails_as_before(session, error)) {
		launch_commit(session);
		run_end(session->run, REASON_ERROR, error);
		session_announce_state(session);
		operation_finish(session, error);
		return;
	}
	run_destroy(MOVE(session->launching));
	operation->outcome.error = error;
	if (falls_back)
		launch(session, session->run);
	else if (!session->run)
		worker_submit(session->service->disk, abandon_directory, on_abandoned, session);
	else
		operation_finish(session, NULL);
}
