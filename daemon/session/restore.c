#include "daemon/session/restore.h"

#include "common/base/text.h"
#include "daemon/session/deletions.h"
#include "daemon/session/on_file.h"
#include "daemon/session/operation.h"
#include "daemon/session/pruner.h"
#include "daemon/session/saved_state.h"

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
	run_end(session->run, REASON_STATE_LOST, error);
	session_announce_state(session);
}

/* Files that the saved state has not heard of were closed or repaired after it was written. */
static void list_files(struct session *session, struct archive *found, uint64_t *last_recorded)
{
	uint64_t known = session->archive.last_sequence;

	VECTOR_EACH(entry, &found->files) {
		struct file_info *file = *entry;

		if (file->sequence > known) {
			session->run->filed_samples += file->samples;
			session->run->filed_lost += file->lost;
			*last_recorded = MAX(*last_recorded, file->end);
		}
		pruner_list_file(session, file);
	}
	found->files.count = 0;
	session->archive.last_sequence = MAX(known, found->last_sequence);
	session->archive.unrecovered = found->unrecovered;
}

/* The saved totals are from some moment before the crash, and the files know better. */
static void settle_crashed_run(struct run *run, uint64_t last_recorded)
{
	struct session_totals *totals = &run->totals;

	if (run->options.mode == MODE_STREAM) {
		totals->samples = run->filed_samples;
		totals->lost = MAX(totals->lost, run->filed_lost);
	}
	run_end(run, REASON_SHUTDOWN, NULL);
	run->ended = last_recorded;
}

static void resume_if_wanted(struct session *session)
{
	const struct configured_session *section =
		config_find_session(session->service->config, session->name);
	struct run *run = session->run;

	/* A restart that was saved halfway was never answered, so the earlier options stand. */
	if (!text_equal(run->reason, REASON_SHUTDOWN) && !text_equal(run->reason, REASON_RESTART))
		return;
	if (section && !session_options_equal(&section->options, &run->options))
		run_end(run, REASON_RESTART, NULL);
	else if (!section && session->configured)
		run_end(run, REASON_UNCONFIGURED, NULL);
	else
		operation_submit(session, operation_new(OPERATION_RESTORE, NULL, NULL));
}

static struct error *load_files(struct session *session, struct archive *found,
				struct strings *problems)
{
	AUTO_CLOSE int dir_fd = -1;

	TRY(storage_open_session(session->service->storage, session->name, &dir_fd));
	deletions_watch(session, dir_fd);
	return archive_load(found, dir_fd, problems);
}

static void restore_session(struct service *service, const char *name)
{
	struct session *session = session_obtain(service, name);
	AUTO_CLEAR(archive_clear) struct archive found = {0};
	AUTO_CLEAR(strings_clear) struct strings problems = {0};
	uint64_t last_recorded = 0;
	struct error *no_state = saved_state_load(session, &last_recorded);
	AUTO(error_free) struct error *no_files = load_files(session, &found, &problems);

	if (no_state && no_state->number == ENOENT && !found.last_sequence) {
		/* A start that was never answered, or something that is no session at all. */
		error_free(no_state);
		storage_abandon_session(service->storage, name);
		session_destroy(session);
		return;
	}
	if (no_state)
		adopt_without_state(session, no_state);
	if (no_files) {
		strings_add(&problems, no_files->message);
		found.unrecovered = true;
	}
	VECTOR_EACH(problem, &problems)
		session_warn(session, *problem);
	list_files(session, &found, &last_recorded);
	if (!run_has_ended(session->run)) {
		settle_crashed_run(session->run, last_recorded);
		/* Before any of the files that were counted is pruned. */
		saved_state_update(session);
	}
}

struct error *service_restore(struct service *service, void (*progress)(const char *session))
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	TRY(storage_list_sessions(service->storage, &names));
	VECTOR_EACH(name, &names) {
		progress(*name);
		restore_session(service, *name);
	}
	/* Only now is it known which binaries are needed, so only now may anything be pruned. */
	on_file_advance(service->on_file);
	pruner_request_sweep(service->pruner);
	SESSIONS_EACH(session, service) {
		bool was_configured = session->configured;

		resume_if_wanted(session);
		session->configured = config_find_session(service->config, session->name) != NULL;
		if (was_configured != session->configured)
			saved_state_update(session);
		pruner_apply(session);
	}
	return NULL;
}
