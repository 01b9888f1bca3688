#include "daemon/policy/archive_saver.h"

#include "common/base/log.h"
#include "daemon/storage/archive_cache.h"

/* A start reads this many files in a moment. */
#define UNCACHED_FILES_MIN 1000
/* With a longer history it is written less often, so that each file costs the same. */
#define UNCACHED_PARTS 64

struct cache_job {
	const struct storage *storage;
	char *session;
	struct buffer bytes;
};

static struct error *write_cache(void *context)
{
	const struct cache_job *job = context;

	return storage_write_archive_cache(job->storage, job->session, &job->bytes);
}

static void on_written(void *context, struct error *error)
{
	AUTO_FREE struct cache_job *job = context;

	log_and_free(LOG_INFO, job->session, error);
	buffer_clear(&job->bytes);
	free(job->session);
}

/* The disk's queue keeps the job ahead of a later removal. */
static void save_if_due(struct session *session)
{
	struct archive *archive = &session->archive;

	if (session->phase == PHASE_REMOVING ||
	    archive->uncached < MAX(UNCACHED_FILES_MIN, archive->files.count / UNCACHED_PARTS))
		return;

	struct cache_job *job = NEW(struct cache_job);

	job->storage = session->table->storage;
	job->session = xstrdup(session->name);
	archive_cache_encode(archive, &job->bytes);
	archive->uncached = 0;
	archive->cache_bytes = job->bytes.size;
	worker_submit(session->table->disk, write_cache, on_written, job);
}

static void hear(struct policy *policy, const struct session_event *event)
{
	if (event->kind == SESSION_FILE_ADDED)
		save_if_due(event->session);
	else if (event->kind == SESSIONS_RESTORED)
		SESSIONS_EACH(session, policy->sessions)
			save_if_due(session);
}

const struct policy_type archive_saver_policy = {
	.name = "archive saver",
	.size = sizeof(struct policy),
	.hear = hear,
};
