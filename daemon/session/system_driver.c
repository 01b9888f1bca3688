#include "daemon/session/system_driver.h"

#include "daemon/session/state_machine.h"

struct preparation_job {
	struct session *session;
	const struct task_identities *resumed; /* NULL for a new run */
	struct preparation result;
};

struct posted_notice {
	struct session *session;
	struct notice notice;
};

struct save_job {
	struct session *session;
	char *text;
};

static struct error *run_preparation(void *context)
{
	struct preparation_job *job = context;
	struct preparation *result = &job->result;
	const struct session_table *table = job->session->table;

	TRY(storage_open_session(table->storage, job->session->name, &result->dir_fd));
	TRY(recover_files(result->dir_fd, UINT64_MAX, &result->recovery));
	result->free_space = storage_free_space(table->storage);
	if (job->resumed)
		result->reused_pids = task_identities_drop_reused_pids(table->host, job->resumed,
								       &result->options);
	else
		task_identities_record(table->host, &result->options, &result->identities);
	return NULL;
}

static void on_prepared(void *context, struct error *error)
{
	AUTO_FREE struct preparation_job *job = context;
	struct preparation *result = &job->result;

	session_on_prepared(job->session, result, error);
	session_options_clear(&result->options);
	task_identities_clear(&result->identities);
	recovery_clear(&result->recovery);
	fd_close(&result->dir_fd);
}

static void prepare(struct session *session)
{
	struct preparation_job *job = NEW(struct preparation_job);

	job->session = session;
	job->result.dir_fd = -1;
	session_options_copy(&job->result.options, &session->launching->options);
	if (session->launching == session->run) {
		job->resumed = &session->run->identities;
		job->result.options.on_exec = false;
	}
	worker_submit(session->table->disk, run_preparation, on_prepared, job);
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

	SESSIONS_EACH(other, session->table) {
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

static void deliver_notice(void *context)
{
	AUTO_FREE struct posted_notice *posted = context;
	struct session *session = posted->session;
	struct notice *notice = &posted->notice;
	struct error *error = MOVE(notice->error);

	if (notice->kind == NOTICE_ENDED) {
		collector_free(MOVE(session->collector));
		fd_close(&session->dir_fd);
		if (session->launching && error && error->kind == ERROR_BUSY)
			error = name_pmu_holders(session, error);
	}
	session_on_notice(session, notice, error);
	if (notice->file)
		file_info_clear(notice->file);
	free(notice->file);
	free(notice->trigger);
}

static void post_notice(void *context, struct notice notice)
{
	struct session *session = context;
	struct posted_notice posted = {.session = session, .notice = notice};

	mailbox_post(session->table->mailbox, deliver_notice, xmemdup(&posted, sizeof(posted)));
}

static struct error *start(struct session *session, struct preparation *preparation,
			   bool awaits_disk)
{
	struct run *run = session->launching;
	const struct collector_config config = {
		.session = session->name,
		.options = &preparation->options,
		.host = session->table->host,
		.catalog = session->table->catalog,
		.dir_fd = preparation->dir_fd,
		.first_sequence = session->archive.last_sequence + 1,
		.awaits_disk = awaits_disk,
		.totals = &run->totals,
		.notifier = {post_notice, session, &session->heartbeats},
		.started = run->started,
		.interrupted = run->ended,
		.identities = run == session->run ? &run->identities : NULL,
		.paused = run->pauses != 0,
	};

	TRY(collector_start(&config, &session->collector));
	session->dir_fd = MOVE_FD(preparation->dir_fd);
	return NULL;
}

static void pause_collector(struct session *session, bool for_disk, uint64_t request)
{
	collector_pause(session->collector, for_disk, request);
}

static void resume_collector(struct session *session, uint64_t request)
{
	collector_resume(session->collector, request);
}

static void switch_output(struct session *session, enum file_reason reason, uint64_t request)
{
	collector_switch_output(session->collector, reason, request);
}

static void stop(struct session *session, enum file_reason reason)
{
	collector_stop(session->collector, reason);
}

static struct error *remove_with_files(void *context)
{
	const struct session *session = context;

	return storage_remove_session(session->table->storage, session->name);
}

static struct error *remove_if_empty(void *context)
{
	const struct session *session = context;

	storage_abandon_session(session->table->storage, session->name);
	return NULL;
}

static void on_removed(void *context, struct error *error)
{
	session_on_removed(context, error);
}

static void remove_directory(struct session *session, bool with_files)
{
	worker_submit(session->table->disk, with_files ? remove_with_files : remove_if_empty,
		      on_removed, session);
}

static struct error *write_state(void *context)
{
	const struct save_job *job = context;

	return storage_write_state(job->session->table->storage, job->session->name, job->text);
}

static void on_saved(void *context, struct error *error)
{
	AUTO_FREE struct save_job *job = context;

	free(job->text);
	session_on_saved(job->session, error);
}

static void save(struct session *session, char *text)
{
	struct save_job *job = NEW(struct save_job);

	job->session = session;
	job->text = text;
	worker_submit(session->table->disk, write_state, on_saved, job);
}

const struct session_driver system_driver = {
	.prepare = prepare,
	.start = start,
	.pause = pause_collector,
	.resume = resume_collector,
	.switch_output = switch_output,
	.stop = stop,
	.remove = remove_directory,
	.save = save,
};
