#include "daemon/session/session_files.h"

#include "common/base/log.h"
#include "daemon/session/on_file.h"
#include "daemon/session/pruner.h"
#include "daemon/session/saved_state.h"

struct repair {
	struct session *session;
	uint64_t below; /* a sequence number */
	struct archive recovered;
	struct strings problems;
};

static void add_file(struct session *session, struct file_info *file)
{
	struct run *run = session_current_run(session);

	if (file->end >= run->started) {
		run->filed_samples += file->samples;
		run->filed_lost += file->lost;
	}
	session->on_file.delivered = MIN(session->on_file.delivered, file->sequence - 1);
	log_session(LOG_DEBUG, session->name, "closed %s (%s)", file->name,
		    file_reason_name(file->reason));
	pruner_list_file(session, file);
	session_announce(session, (struct news){.kind = NEWS_FILE, .file = file});
}

static void after_new_files(struct session *session)
{
	on_file_advance(session->service->on_file);
	pruner_apply(session);
	saved_state_update(session);
}

void session_files_add_closed(struct session *session, struct file_info *file)
{
	bool closed_well = file->reason != FILE_REASON_DISK;

	pruner_release_pins(session->service->pruner, file);
	add_file(session, file);
	if (closed_well) {
		session->disk.faults = 0;
		session_files_add_leftovers(session);
	}
	after_new_files(session);
}

void session_files_add_recovered(struct session *session, struct archive *recovered,
				 const struct strings *problems)
{
	struct archive *archive = &session->archive;
	bool any = recovered->files.count > 0;

	VECTOR_EACH(problem, problems)
		session_warn(session, *problem);
	archive->last_sequence = MAX(archive->last_sequence, recovered->last_sequence);
	archive->unrecovered = recovered->unrecovered;
	while (recovered->files.count)
		add_file(session, archive_take(recovered, 0));
	if (any)
		after_new_files(session);
}

static struct error *repair_files(void *context)
{
	struct repair *repair = context;
	const struct session *session = repair->session;
	AUTO_CLOSE int dir_fd = -1;

	TRY(storage_open_session(session->service->storage, session->name, &dir_fd));
	return archive_recover(&repair->recovered, dir_fd, repair->below, &repair->problems);
}

static void on_repaired(void *context, struct error *error)
{
	AUTO_FREE struct repair *repair = context;

	if (error) {
		strings_add(&repair->problems, error->message);
		repair->recovered.unrecovered = true;
		error_free(error);
	}
	session_files_add_recovered(repair->session, &repair->recovered, &repair->problems);
	archive_clear(&repair->recovered);
	strings_clear(&repair->problems);
}

/* The disk's queue keeps the job ahead of any later start or removal. */
void session_files_add_leftovers(struct session *session)
{
	if (!session->run || (!session->disk.leftovers && !session->archive.unrecovered))
		return;

	struct repair *repair = NEW(struct repair);

	session->disk.leftovers = false;
	repair->session = session;
	/* A sink closes its files in order, so it is done with those before the newest. */
	repair->below = session->collector ? session->archive.last_sequence : UINT64_MAX;
	worker_submit(session->service->disk, repair_files, on_repaired, repair);
}
