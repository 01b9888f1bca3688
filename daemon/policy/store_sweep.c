#include "daemon/policy/store_sweep.h"

#include "common/base/log.h"
#include "daemon/binaries/catalog.h"

/* A ring lets go of binaries without a word. */
#define SWEEP_INTERVAL (60 * NS_PER_S)

struct store_sweep {
	struct policy policy;
	struct event *due;
	bool under_way, wanted;
	uint64_t swept_at; /* CLOCK_MONOTONIC */
};

struct binary_job {
	struct store_sweep *sweep;
	struct build_ids ids;
};

static struct binary_job *binary_job_new(struct store_sweep *sweep)
{
	struct binary_job *job = NEW(struct binary_job);

	job->sweep = sweep;
	return job;
}

static void on_binary_job_done(void *context, struct error *error)
{
	AUTO_FREE struct binary_job *job = context;

	log_and_free(LOG_WARNING, NULL, error);
	VECTOR_CLEAR(&job->ids);
}

static struct error *unpin(void *context)
{
	const struct binary_job *job = context;

	VECTOR_EACH(id, &job->ids)
		catalog_unpin(job->sweep->policy.sessions->catalog, id);
	return NULL;
}

/* In the sweeps' queue, so that a sweep that has not heard of the file still sees its pins. */
static void release_pins(struct store_sweep *sweep, const struct file_info *file)
{
	struct binary_job *job = binary_job_new(sweep);

	VECTOR_EACH(text, &file->binaries) {
		struct build_id id = {0};

		if (build_id_parse(*text, &id))
			VECTOR_PUSH(&job->ids, id);
	}
	worker_submit(sweep->policy.sessions->disk, unpin, on_binary_job_done, job);
}

static struct error *remove_unneeded(void *context)
{
	const struct binary_job *job = context;

	return catalog_sweep(job->sweep->policy.sessions->catalog, job->ids.items, job->ids.count);
}

static void announce_sweep(const struct store_sweep *sweep)
{
	sessions_announce(sweep->policy.sessions,
			  (struct session_event){.kind = SESSIONS_STORE_SWEPT});
}

static void on_swept(void *context, struct error *error)
{
	struct store_sweep *sweep = ((struct binary_job *)context)->sweep;

	on_binary_job_done(context, error);
	sweep->under_way = false;
	if (sweep->wanted)
		timer_set(sweep->due, 0);
	announce_sweep(sweep);
}

/* There is no telling which binaries a file needs until it has been repaired. */
static bool needs_are_known(const struct session_table *sessions)
{
	SESSIONS_EACH(session, sessions)
		if (session->archive.unrecovered)
			return false;
	return true;
}

static void on_due(int fd, short what, void *context)
{
	struct store_sweep *sweep = context;
	const struct session_table *sessions = sweep->policy.sessions;

	(void)fd, (void)what;
	sweep->wanted = false;
	sweep->swept_at = clock_now(CLOCK_MONOTONIC);
	if (!needs_are_known(sessions)) {
		announce_sweep(sweep);
		return;
	}

	struct binary_job *job = binary_job_new(sweep);

	SESSIONS_EACH(session, sessions)
		archive_list_binaries(&session->archive, &job->ids);
	sweep->under_way = true;
	worker_submit(sessions->disk, remove_unneeded, on_swept, job);
}

static void request_sweep(struct store_sweep *sweep)
{
	if (!sweep->policy.sessions->restored || sweep->policy.sessions->stopping)
		return;
	sweep->wanted = true;
	if (!sweep->under_way)
		timer_set(sweep->due, 0);
}

bool store_sweep_is_pending(const struct policies *policies)
{
	const struct store_sweep *sweep = (void *)policies_find(policies, &store_sweep_policy);

	return sweep->wanted || sweep->under_way;
}

static void hear(struct policy *policy, const struct session_event *event)
{
	struct store_sweep *sweep = (struct store_sweep *)policy;

	switch (event->kind) {
	case SESSION_FILE_ADDED:
		if (event->from_sink)
			release_pins(sweep, event->file);
		break;
	case SESSION_FILE_DROPPED:
		if (event->frees_binaries)
			request_sweep(sweep);
		break;
	case SESSIONS_DISK_CHECKED:
		if (clock_now(CLOCK_MONOTONIC) - sweep->swept_at >= SWEEP_INTERVAL)
			request_sweep(sweep);
		break;
	case SESSION_COLLECTOR_ENDED:
	case SESSION_REMOVED:
	case SESSIONS_RESTORED:
		request_sweep(sweep);
		break;
	default:
		break;
	}
}

static void open_policy(struct policy *policy)
{
	((struct store_sweep *)policy)->due = evtimer_new(policy->sessions->base, on_due, policy);
}

static void close_policy(struct policy *policy)
{
	event_free(((struct store_sweep *)policy)->due);
}

const struct policy_type store_sweep_policy = {
	.name = "store sweep",
	.size = sizeof(struct store_sweep),
	.open = open_policy,
	.close = close_policy,
	.hear = hear,
};
