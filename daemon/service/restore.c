#include "daemon/service/restore.h"

#include "daemon/session/saved_state.h"
#include "daemon/session/state_machine.h"

#include <errno.h>

/* Its limits are unknown, so it gets none, and nothing of it is pruned. */
static void adopt_without_state(struct session *session, struct error *cause)
{
	AUTO_CLEAR(session_options_clear) struct session_options options;
	AUTO(error_free) struct error *error = error_context(cause, "Can't use the saved state");

	session_options_init(&options);
	options.keep_size = 0;
	session->run = run_new(&options);
	session->run->started = 0;
	run_end(session->run, END_STATE_LOST, error);
	session_announce_state(session);
}

/* Files that the saved state has not heard of were closed or repaired after it was written. */
static void count_later_files(struct session *session, uint64_t known, uint64_t *last_recorded)
{
	const struct archive *archive = &session->archive;

	for (size_t i = archive_index_after(archive, known); i < archive->files.count; i++) {
		const struct archived_file *file = archive->files.items[i];

		session->run->filed_samples += file->samples;
		session->run->filed_lost += file->lost;
		*last_recorded = MAX(*last_recorded, file->end);
	}
}

/* The saved totals are from some moment before the crash, and the files know better. */
static void settle_crashed_run(struct run *run, uint64_t last_recorded)
{
	struct session_totals *totals = &run->totals;

	if (run->options.mode == MODE_STREAM) {
		totals->samples = run->filed_samples;
		totals->lost = MAX(totals->lost, run->filed_lost);
	}
	run_end(run, END_SHUTDOWN, NULL);
	run->ended = last_recorded;
}

static void resume_if_wanted(struct session *session)
{
	const struct configured_session *section =
		config_find_session(session->table->config, session->name);
	struct run *run = session->run;

	if (run->transient) {
		session_submit(session, operation_new(OPERATION_REMOVE, ORIGIN_CONFIG, NULL, NULL));
		return;
	}
	/* A restart that was saved halfway was never answered, so the earlier options stand. */
	if (run->end_reason != END_SHUTDOWN && run->end_reason != END_RESTART)
		return;
	if (section && !session_options_equal(&section->options, &run->options))
		run_end(run, END_RESTART, NULL);
	else if (!section && session->configured)
		run_end(run, END_UNCONFIGURED, NULL);
	else
		session_submit(session,
			       operation_new(OPERATION_RESTORE, ORIGIN_CONFIG, NULL, NULL));
}

static struct error *load_files(struct session *session, struct strings *problems,
				void (*progress)(const char *session))
{
	AUTO_CLEAR(buffer_clear) struct buffer cache = {0};
	AUTO_CLOSE int dir_fd = -1;

	TRY(storage_open_session(session->table->storage, session->name, &dir_fd));
	error_free(storage_read_archive_cache(session->table->storage, session->name, &cache));
	session_announce(session, (struct session_event){.kind = SESSION_DIRECTORY_OPENED,
							 .dir_fd = dir_fd});
	return archive_load(&session->archive, dir_fd, &cache, problems, progress, session->name);
}

static void restore_session(struct session *session, void (*progress)(const char *session))
{
	AUTO_CLEAR(strings_clear) struct strings problems = {0};
	uint64_t last_recorded = 0;
	struct error *no_state = saved_state_load(session, &last_recorded);
	uint64_t known = session->archive.last_sequence;
	AUTO(error_free) struct error *no_files = load_files(session, &problems, progress);

	if (no_state && no_state->number == ENOENT && !session->archive.last_sequence) {
		/* A start that was never answered, or something that is no session at all. */
		error_free(no_state);
		storage_abandon_session(session->table->storage, session->name);
		session_destroy(session);
		return;
	}
	if (no_state)
		adopt_without_state(session, no_state);
	if (no_files) {
		strings_add(&problems, no_files->message);
		session->archive.unrecovered = true;
	}
	VECTOR_EACH(problem, &problems)
		session_warn(session, *problem);
	count_later_files(session, known, &last_recorded);
	if (!run_has_ended(session->run)) {
		settle_crashed_run(session->run, last_recorded);
		/* Before any of the files that were counted is pruned. */
		saved_state_update(session);
	}
}

struct error *service_restore(struct service *service, void (*progress)(const char *session))
{
	struct session_table *sessions = &service->sessions;
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	TRY(storage_list_sessions(sessions->storage, &names));
	VECTOR_EACH(name, &names)
		restore_session(session_obtain(sessions, *name), progress);
	SESSIONS_EACH(session, sessions) {
		bool was_configured = session->configured;

		resume_if_wanted(session);
		session->configured = config_find_session(service->config, session->name) != NULL;
		if (was_configured != session->configured)
			saved_state_update(session);
	}
	sessions->restored = true;
	sessions_announce(sessions, (struct session_event){.kind = SESSIONS_RESTORED});
	return NULL;
}
