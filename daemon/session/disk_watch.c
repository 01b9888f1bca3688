#include "daemon/session/disk_watch.h"

#include "daemon/session/notices.h"
#include "daemon/session/operation.h"
#include "daemon/session/pruner.h"
#include "daemon/session/saved_state.h"

#include <errno.h>

#define INTERVAL NS_PER_S
/* While there is this much room above min-free and nothing else to watch, it looks less often. */
#define AMPLE_ROOM (10 * GIB)
#define RELAXED_INTERVAL (10 * NS_PER_S)
#define LONGEST_BACKOFF_SHIFT 6 /* a second, doubled this many times */

struct disk_watch {
	struct service *service;
	struct event *timer;
	bool looking;
	bool relaxed; /* the timer is set to RELAXED_INTERVAL */

	/* The job's, while it is looking. */
	bool try_writing;
	uint64_t free_space;
};

/* Room for a little while, so that a session does not flap around min-free. */
static bool has_room_to_resume(uint64_t free_space, uint64_t min_free)
{
	return free_space >= min_free && free_space - min_free >= MIN(min_free / 8, 16 * MIB);
}

static char *describe_shortage(const struct service *service, uint64_t free_space)
{
	uint64_t min_free = service->config->daemon.min_free;

	if (free_space >= min_free)
		return NULL;
	return xasprintf("The disk of %s had %s free, less than min-free (%s). "
			 "Recording resumes when there is room.",
			 service->storage->path, size_format(free_space).text,
			 size_format(min_free).text);
}

/* Takes the text. */
static void pause_session(struct session *session, char *trouble)
{
	free(session->disk.trouble);
	session->disk.trouble = trouble;
	if (!session->stop_reason)
		collector_pause(session->collector, true, 0);
}

static void resume_session(struct session *session)
{
	free(MOVE(session->disk.trouble));
	if (session->run->paused)
		session_show_paused(session);
	else
		collector_resume(session->collector, 0);
}

static bool may_retry(const struct session *session)
{
	return session->disk.trouble && clock_now(CLOCK_MONOTONIC) >= session->disk.retry_at;
}

static struct error *look(void *context)
{
	struct disk_watch *watch = context;
	const struct storage *storage = watch->service->storage;

	watch->free_space = storage_free_space(storage);
	return watch->try_writing ? storage_try_writing(storage) : NULL;
}

static void judge_session(struct disk_watch *watch, struct session *session, bool writable)
{
	const struct service *service = watch->service;

	if (!session->disk.trouble) {
		char *shortage = describe_shortage(service, watch->free_space);

		if (shortage)
			pause_session(session, shortage);
	} else if (may_retry(session) && (writable || !session->disk.faults) &&
		   has_room_to_resume(watch->free_space, service->config->daemon.min_free)) {
		resume_session(session);
	}
}

static bool may_relax(const struct disk_watch *watch)
{
	const struct daemon_settings *settings = &watch->service->config->daemon;

	SESSIONS_EACH(session, watch->service)
		if (session->disk.trouble || session->saving.failed)
			return false;
	return !settings->max_size && watch->free_space > settings->min_free &&
	       watch->free_space - settings->min_free >= AMPLE_ROOM;
}

static void on_looked(void *context, struct error *error)
{
	struct disk_watch *watch = context;
	bool writable = watch->try_writing && !error;

	error_free(error);
	watch->looking = false;
	if (watch->service->stopping)
		return;
	SESSIONS_EACH(session, watch->service) {
		if (session->collector && !session->launching && !session->stop_reason)
			judge_session(watch, session, writable);
		saved_state_refresh(session);
	}
	pruner_tick(watch->service->pruner);
	if (sessions_active(watch->service)) {
		watch->relaxed = may_relax(watch);
		timer_set(watch->timer, watch->relaxed ? RELAXED_INTERVAL : INTERVAL);
	}
}

static void on_timer(int fd, short what, void *context)
{
	struct disk_watch *watch = context;

	(void)fd, (void)what;
	watch->looking = true;
	watch->try_writing = false;
	SESSIONS_EACH(session, watch->service)
		if (session->disk.faults && may_retry(session))
			watch->try_writing = true;
	worker_submit(watch->service->disk, look, on_looked, watch);
}

void disk_watch_wake(struct disk_watch *watch)
{
	if (watch->looking || watch->service->setup.private || watch->service->stopping)
		return;
	if (watch->relaxed)
		evtimer_del(watch->timer);
	watch->relaxed = false;
	timer_set_once(watch->timer, INTERVAL);
}

void disk_watch_admit(struct session *session, uint64_t free_space)
{
	session->disk.trouble = describe_shortage(session->service, free_space);
	session->disk.faults = 0;
	session->disk.retry_at = 0;
	disk_watch_wake(session->service->disk_watch);
}

void disk_watch_fault(struct session *session, const struct error *error)
{
	uint64_t backoff = NS_PER_S << MIN(session->disk.faults, LONGEST_BACKOFF_SHIFT);

	session_warn(session, error->message);
	/* A private daemon's client waits for the end, and would rather hear of it now. */
	if (session->service->setup.private) {
		session_stop_collector(session, "disk");
		return;
	}
	/* Somebody has deleted the open file, or its directory, and no wait brings that back. */
	if (error->number == ENOENT) {
		if (!session->stop_reason)
			operation_submit(session, operation_new(OPERATION_REOPEN, NULL, NULL));
		return;
	}
	disk_watch_wake(session->service->disk_watch);
	session->disk.faults++;
	session->disk.leftovers = true;
	session->disk.retry_at = clock_now(CLOCK_MONOTONIC) + backoff;
	pause_session(session, xasprintf("%s Recording resumes when the disk takes writes again.",
					 error->message));
}

struct disk_watch *disk_watch_new(struct service *service)
{
	struct disk_watch *watch = NEW(struct disk_watch);

	watch->service = service;
	watch->timer = evtimer_new(service->base, on_timer, watch);
	return watch;
}

void disk_watch_destroy(struct disk_watch *watch)
{
	if (!watch)
		return;
	event_free(watch->timer);
	free(watch);
}
