#include "daemon/policy/repair.h"

#include "daemon/session/session_files.h"

struct repair_state {
	bool wanted; /* a write error may have left a file open */
};

struct repair_job {
	struct session *session;
	uint64_t below; /* a sequence number */
	struct recovery recovery;
};

static struct error *repair_files(void *context)
{
	struct repair_job *job = context;
	AUTO_CLOSE int dir_fd = -1;

	TRY(storage_open_session(job->session->table->storage, job->session->name, &dir_fd));
	return recover_files(dir_fd, job->below, &job->recovery);
}

static void on_repaired(void *context, struct error *error)
{
	AUTO_FREE struct repair_job *job = context;

	if (error) {
		strings_add(&job->recovery.problems, error->message);
		job->recovery.unrecovered = true;
		error_free(error);
	}
	session_add_recovered_files(job->session, &job->recovery);
	recovery_clear(&job->recovery);
}

/* The disk's queue keeps the job ahead of any later start or removal. */
static void repair_if_needed(struct policy *policy, struct session *session)
{
	struct repair_state *state = policy_session_state(policy, session);

	if (!session->run || (!state->wanted && !session->archive.unrecovered))
		return;

	struct repair_job *job = NEW(struct repair_job);

	state->wanted = false;
	job->session = session;
	/* A sink closes its files in order, so it is done with those before the newest. */
	job->below = session->collector ? session->archive.last_sequence : UINT64_MAX;
	worker_submit(policy->sessions->disk, repair_files, on_repaired, job);
}

static void hear(struct policy *policy, const struct session_event *event)
{
	if (event->kind == SESSION_WRITE_FAILED)
		((struct repair_state *)policy_session_state(policy, event->session))->wanted =
			true;
	else if (event->kind == SESSION_COLLECTOR_ENDED || session_event_is_good_write(event))
		repair_if_needed(policy, event->session);
}

const struct policy_type repair_policy = {
	.name = "repair",
	.size = sizeof(struct policy),
	.session_state_size = sizeof(struct repair_state),
	.hear = hear,
};
