#include "daemon/session/pruner.h"

#include "common/base/log.h"
#include "daemon/binaries/catalog.h"
#include "daemon/storage/retention.h"

#define STATE_ALLOWANCE (4 * KIB) /* for one session's saved state */
/* A ring lets go of binaries without a word. */
#define SWEEP_INTERVAL (60 * NS_PER_S)
/* Under max-size, so many of each active session's files must fit, the open one included. */
#define FILES_THAT_FIT 4
#define SMALLEST_SHARE (64 * KIB)
/* The wall clock can be set, so a long wait is made in steps. */
#define LONGEST_WAIT (3600 * NS_PER_S)

struct pruner {
	struct service *service;
	struct binary_needs binaries;
	struct event *expiry; /* of the next file under keep-for */
	uint64_t expiry_due;  /* wall clock */
	struct event *sweep_due;
	bool sweeping, sweep_wanted;
	uint64_t swept_at; /* CLOCK_MONOTONIC */
	bool over_limit;   /* and nothing more may be deleted */
};

struct deletion {
	const struct storage *storage;
	char *session;
	struct file_info *file;
};

struct binary_job {
	struct pruner *pruner;
	struct build_ids ids;
};

static void apply_max_size(struct pruner *pruner);

static struct error *delete_file(void *context)
{
	const struct deletion *deletion = context;

	return storage_remove_file(deletion->storage, deletion->session, deletion->file->name);
}

static void on_deleted(void *context, struct error *error)
{
	AUTO_FREE struct deletion *deletion = context;

	log_and_free(LOG_WARNING, deletion->session, error);
	archive_file_free(deletion->file);
	free(deletion->session);
}

static void prune_oldest(struct session *session)
{
	struct service *service = session->service;
	struct deletion deletion = {
		.storage = service->storage,
		.session = xstrdup(session->name),
		.file = archive_take(&session->archive, 0),
	};

	if (binary_needs_drop(&service->pruner->binaries, deletion.file))
		pruner_request_sweep(service->pruner);
	worker_submit(service->disk, delete_file, on_deleted, xmemdup(&deletion, sizeof(deletion)));
}

void pruner_list_file(struct session *session, struct file_info *file)
{
	binary_needs_add(&session->service->pruner->binaries, file);
	archive_add(&session->archive, file);
}

void pruner_forget_file(struct session *session, size_t index)
{
	struct file_info *file = archive_take(&session->archive, index);

	if (binary_needs_drop(&session->service->pruner->binaries, file))
		pruner_request_sweep(session->service->pruner);
	archive_file_free(file);
}

void pruner_forget_files(struct session *session)
{
	struct pruner *pruner = session->service->pruner;

	VECTOR_EACH(file, &session->archive.files)
		(void)binary_needs_drop(&pruner->binaries, *file);
	archive_clear(&session->archive);
	pruner_request_sweep(pruner);
}

static struct error *unpin(void *context)
{
	const struct binary_job *job = context;

	VECTOR_EACH(id, &job->ids)
		catalog_unpin(job->pruner->service->catalog, id);
	return NULL;
}

static void on_binary_job_done(void *context, struct error *error)
{
	AUTO_FREE struct binary_job *job = context;

	log_and_free(LOG_WARNING, NULL, error);
	VECTOR_CLEAR(&job->ids);
}

/* In the sweeps' queue, so that a sweep that has not heard of the file still sees its pins. */
void pruner_release_pins(struct pruner *pruner, const struct file_info *file)
{
	struct binary_job *job = NEW(struct binary_job);

	job->pruner = pruner;
	build_ids_add_file(&job->ids, file);
	worker_submit(pruner->service->disk, unpin, on_binary_job_done, job);
}

static struct error *sweep(void *context)
{
	const struct binary_job *job = context;

	return catalog_sweep(job->pruner->service->catalog, job->ids.items, job->ids.count);
}

static void on_swept(void *context, struct error *error)
{
	struct pruner *pruner = ((struct binary_job *)context)->pruner;

	on_binary_job_done(context, error);
	pruner->sweeping = false;
	if (pruner->sweep_wanted)
		timer_set(pruner->sweep_due, 0);
	apply_max_size(pruner);
}

/* There is no telling which binaries a file needs until it has been repaired. */
static bool needs_are_known(const struct service *service)
{
	SESSIONS_EACH(session, service)
		if (session->archive.unrecovered)
			return false;
	return true;
}

static void on_sweep_due(int fd, short what, void *context)
{
	struct pruner *pruner = context;

	(void)fd, (void)what;
	pruner->sweep_wanted = false;
	pruner->swept_at = clock_now(CLOCK_MONOTONIC);
	if (!needs_are_known(pruner->service)) {
		apply_max_size(pruner);
		return;
	}

	struct binary_job *job = NEW(struct binary_job);

	job->pruner = pruner;
	binary_needs_list(&pruner->binaries, &job->ids);
	pruner->sweeping = true;
	worker_submit(pruner->service->disk, sweep, on_swept, job);
}

void pruner_request_sweep(struct pruner *pruner)
{
	if (pruner->service->setup.private || pruner->service->stopping)
		return;
	pruner->sweep_wanted = true;
	if (!pruner->sweeping)
		timer_set(pruner->sweep_due, 0);
}

uint64_t pruner_data_size(const struct pruner *pruner)
{
	uint64_t bytes = catalog_store_size(pruner->service->catalog);

	SESSIONS_EACH(session, pruner->service) {
		struct file_info open;

		bytes += session->archive.bytes + STATE_ALLOWANCE;
		if (session->collector && collector_open_file(session->collector, &open)) {
			bytes += open.bytes;
			file_info_clear(&open);
		}
	}
	return bytes;
}

static bool oldest_awaits_on_file(const struct session *session)
{
	return session->archive.files.items[0]->sequence > session->on_file.delivered;
}

/* Whether a's oldest file goes before b's. */
static bool goes_first(const struct session *a, const struct session *b)
{
	if (oldest_awaits_on_file(a) != oldest_awaits_on_file(b))
		return oldest_awaits_on_file(b);
	return a->archive.files.items[0]->end < b->archive.files.items[0]->end;
}

/* The session whose oldest file is the next to go, or NULL. An active one keeps its newest. */
static struct session *choose_victim(const struct service *service)
{
	struct session *victim = NULL;

	SESSIONS_EACH(session, service) {
		size_t kept = session_is_active(session) ? 1 : 0;

		if (session->run && session->archive.files.count > kept &&
		    (!victim || goes_first(session, victim)))
			victim = session;
	}
	return victim;
}

/* Stops for each sweep, which may free enough by itself, and is called again after it. */
static void apply_max_size(struct pruner *pruner)
{
	uint64_t limit = pruner->service->config->daemon.max_size;
	uint64_t size = limit ? pruner_data_size(pruner) : 0;

	while (size > limit && !pruner->sweeping && !pruner->sweep_wanted &&
	       !pruner->service->stopping) {
		struct session *victim = choose_victim(pruner->service);

		if (!victim) {
			if (!pruner->over_limit)
				log_warning("The data takes %s, above max-size, but all of it is "
					    "in use.",
					    size_format(size).text);
			pruner->over_limit = true;
			return;
		}
		if (oldest_awaits_on_file(victim))
			session_warn(victim, "To stay within max-size, files were deleted that "
					     "on-file had not yet handled.");
		size -= victim->archive.files.items[0]->bytes;
		prune_oldest(victim);
	}
	if (size <= limit)
		pruner->over_limit = false;
}

static void apply_keep_limits(struct session *session)
{
	struct pruner *pruner = session->service->pruner;
	uint64_t now = clock_now(CLOCK_REALTIME), due;

	if (!session->run || session->service->setup.private)
		return;
	while ((due = retention_due(&session->archive, &session->run->options,
				    session->on_file.delivered)) <= now)
		prune_oldest(session);
	if (due < pruner->expiry_due) {
		pruner->expiry_due = due;
		timer_set(pruner->expiry, MIN(due - now, LONGEST_WAIT));
	}
}

void pruner_apply(struct session *session)
{
	apply_keep_limits(session);
	apply_max_size(session->service->pruner);
}

void pruner_apply_all(struct pruner *pruner)
{
	pruner->expiry_due = RETENTION_NEVER;
	evtimer_del(pruner->expiry);
	SESSIONS_EACH(session, pruner->service)
		apply_keep_limits(session);
	apply_max_size(pruner);
}

static void on_expiry(int fd, short what, void *context)
{
	(void)fd, (void)what;
	pruner_apply_all(context);
}

/* An open file can't be deleted, so none may grow until it alone breaks max-size. */
static void close_large_files(const struct service *service)
{
	uint64_t limit = service->config->daemon.max_size, active = sessions_active(service);

	if (!limit || !active)
		return;

	uint64_t store = catalog_store_size(service->catalog);
	uint64_t share = (limit - MIN(limit, store)) / (FILES_THAT_FIT * active);

	SESSIONS_EACH(session, service) {
		struct file_info open;

		if (!session->collector || !collector_open_file(session->collector, &open))
			continue;
		if (open.bytes > MAX(share, SMALLEST_SHARE) && !session->disk.trouble &&
		    open.sequence != session->disk.cut_sequence) {
			session->disk.cut_sequence = open.sequence;
			collector_switch_output(session->collector, FILE_REASON_SIZE, 0);
		}
		file_info_clear(&open);
	}
}

void pruner_tick(struct pruner *pruner)
{
	close_large_files(pruner->service);
	if (clock_now(CLOCK_MONOTONIC) - pruner->swept_at >= SWEEP_INTERVAL)
		pruner_request_sweep(pruner);
	apply_max_size(pruner);
}

struct pruner *pruner_new(struct service *service)
{
	struct pruner *pruner = NEW(struct pruner);

	pruner->service = service;
	pruner->expiry = evtimer_new(service->base, on_expiry, pruner);
	pruner->expiry_due = RETENTION_NEVER;
	pruner->sweep_due = evtimer_new(service->base, on_sweep_due, pruner);
	return pruner;
}

void pruner_destroy(struct pruner *pruner)
{
	if (!pruner)
		return;
	event_free(pruner->expiry);
	event_free(pruner->sweep_due);
	binary_needs_clear(&pruner->binaries);
	free(pruner);
}
