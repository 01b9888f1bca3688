#include "daemon/session/session_files.h"

#include "common/base/log.h"
#include "daemon/session/saved_state.h"

struct deletion {
	const struct storage *storage;
	char *session, *file;
};

static void add_file(struct session *session, const struct file_info *file, bool from_sink)
{
	struct run *run = session_current_run(session);

	if (file->end >= run->started) {
		run->filed_samples += file->samples;
		run->filed_lost += file->lost;
	}
	log_session(LOG_DEBUG, session->name, "closed %s (%s)", file->name,
		    file_reason_name(file->reason));
	archive_add(&session->archive, file);
	session_announce(session, (struct session_event){.kind = SESSION_FILE_ADDED,
							 .file = file,
							 .from_sink = from_sink});
	saved_state_update(session);
}

void session_add_closed_file(struct session *session, const struct file_info *file)
{
	add_file(session, file, true);
}

void session_add_recovered_files(struct session *session, const struct recovery *recovery)
{
	struct archive *archive = &session->archive;

	VECTOR_EACH(problem, &recovery->problems)
		session_warn(session, *problem);
	archive->last_sequence = MAX(archive->last_sequence, recovery->last_sequence);
	archive->unrecovered = recovery->unrecovered;
	VECTOR_EACH(file, &recovery->files)
		add_file(session, file, false);
}

void session_forget_file(struct session *session, size_t index)
{
	uint64_t sequence = session->archive.files.items[index]->sequence;
	bool frees_binaries = archive_remove(&session->archive, index);

	session_announce(session, (struct session_event){.kind = SESSION_FILE_DROPPED,
							 .sequence = sequence,
							 .frees_binaries = frees_binaries});
}

static struct error *delete_file(void *context)
{
	const struct deletion *deletion = context;

	return storage_remove_file(deletion->storage, deletion->session, deletion->file);
}

static void on_deleted(void *context, struct error *error)
{
	AUTO_FREE struct deletion *deletion = context;

	log_and_free(LOG_WARNING, deletion->session, error);
	free(deletion->file);
	free(deletion->session);
}

void session_delete_file(struct session *session, size_t index)
{
	struct deletion deletion = {
		.storage = session->table->storage,
		.session = xstrdup(session->name),
		.file = xstrdup(session->archive.files.items[index]->name),
	};

	worker_submit(session->table->disk, delete_file, on_deleted,
		      xmemdup(&deletion, sizeof(deletion)));
	session_forget_file(session, index);
}
