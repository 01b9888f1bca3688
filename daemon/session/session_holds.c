#include "daemon/session/session_holds.h"

/* One request, worked out on a copy so that it can be refused. */
struct hold_change {
	struct operation *operation;
	struct holds holds;
	bool in_run; /* the last file that was looked at lies in the range */
	uint64_t first, last;
};

static void end_run_of_files(struct hold_change *change)
{
	const struct operation *operation = change->operation;

	if (change->in_run && operation->kind == OPERATION_HOLD)
		holds_add(&change->holds, change->first, change->last, operation->note);
	else if (change->in_run)
		holds_remove(&change->holds, change->first, change->last);
	change->in_run = false;
}

/* Files come in order of sequence number. True if these lie in the range. */
static bool take_files(struct hold_change *change, uint64_t first, uint64_t last, uint64_t earliest,
		       uint64_t latest)
{
	if (latest < change->operation->since || earliest > change->operation->until) {
		end_run_of_files(change);
		return false;
	}
	if (!change->in_run)
		change->first = first;
	change->last = last;
	change->in_run = true;
	return true;
}

static bool is_listed(const struct session *session, const struct operation *operation,
		      uint64_t sequence)
{
	return operation->kind == OPERATION_HOLD || holds_find(&session->archive.holds, sequence);
}

/* The files between the last closed one and the open one are still on their way to the disk. */
static void take_open_files(const struct session *session, struct hold_change *change)
{
	const struct archive *archive = &session->archive;
	struct operation *operation = change->operation;
	uint64_t now = clock_now(CLOCK_REALTIME);
	AUTO_CLEAR(file_info_clear) struct file_info open = {0};

	if (!session->collector || !collector_open_file(session->collector, &open))
		return;
	if (open.sequence > archive->last_sequence + 1)
		take_files(change, archive->last_sequence + 1, open.sequence - 1,
			   archive->files.count ? (*VECTOR_LAST(&archive->files))->end : 0,
			   open.start);
	if (take_files(change, open.sequence, open.sequence, MIN(open.earliest, now),
		       MAX(open.latest, now)) &&
	    is_listed(session, operation, open.sequence)) {
		operation->outcome.file = NEW(struct file_info);
		file_info_copy(operation->outcome.file, &open);
	}
}

struct error *session_change_holds(struct session *session, struct operation *operation)
{
	struct archive *archive = &session->archive;
	struct hold_change change = {.operation = operation};

	if (session->run->end_reason == END_STATE_LOST)
		return error_hint(
			error_new(ERROR_INVALID_REQUEST,
				  "Session '%s' has lost the saved state, where holds "
				  "are kept.",
				  session->name),
			"Copy its files with 'tracectl bundle', or start it again first.");
	holds_copy(&change.holds, &archive->holds);
	VECTOR_EACH(item, &archive->files) {
		const struct archived_file *file = *item;

		if (take_files(&change, file->sequence, file->sequence, file->earliest,
			       file->latest) &&
		    is_listed(session, operation, file->sequence))
			VECTOR_PUSH(&operation->outcome.files, *file);
	}
	take_open_files(session, &change);
	end_run_of_files(&change);
	if (change.holds.count > MAX(archive->holds.count, HOLDS_MAX)) {
		holds_clear(&change.holds);
		return error_hint(error_new(ERROR_BUSY,
					    "Session '%s' would have more than %d separate holds.",
					    session->name, HOLDS_MAX),
				  "Release some, or hold the time between them too.");
	}
	archive_set_holds(archive, &change.holds);
	session_announce(session, (struct session_event){.kind = SESSION_HOLDS_CHANGED});
	return NULL;
}

void session_drop_unused_holds(struct session *session)
{
	holds_remove(&session->archive.holds, session->archive.last_sequence + 1, UINT64_MAX);
}
