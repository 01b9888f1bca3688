#include "daemon/control/watchdog.h"

#include "common/base/log.h"
#include "common/base/text.h"

#include <systemd/sd-daemon.h>
#include <unistd.h>

#define CHECKS_IN_PATIENCE 4
#define SHUTDOWN_PATIENCE (10 * NS_PER_S)

struct watchdog {
	struct observer observer; /* first, so that it leads back here */
	struct session_table *sessions;
	struct event *timer;
	uint64_t patience; /* a thread that is silent for this long is stuck; 0: nobody asks */
	uint64_t stopping_since; /* CLOCK_MONOTONIC, or 0 */
	char *stuck;		 /* the threads that were stuck at the last check, or NULL */
};

/* Appends the thread's description if it is stuck. `session` may be NULL. */
static void check_thread(const struct watchdog *watchdog, struct heartbeat *heartbeat,
			 const char *thread, const char *session, struct buffer *out)
{
	if (heartbeat_silence(heartbeat, clock_now(CLOCK_MONOTONIC)) < watchdog->patience)
		return;
	buffer_printf(out, "%s%s", out->size ? ", " : "", thread);
	if (session)
		buffer_printf(out, " of session '%s'", session);
}

static char *find_stuck_threads(const struct watchdog *watchdog)
{
	const struct session_table *sessions = watchdog->sessions;
	struct buffer stuck = {0};

	check_thread(watchdog, worker_heartbeat(sessions->disk), "disk", NULL, &stuck);
	check_thread(watchdog, worker_heartbeat(sessions->jobs), "jobs", NULL, &stuck);
	SESSIONS_EACH(session, sessions) {
		struct session_heartbeats *beats = &session->heartbeats;

		check_thread(watchdog, &beats->collector, "collector", session->name, &stuck);
		check_thread(watchdog, &beats->sink, "sink", session->name, &stuck);
		check_thread(watchdog, &beats->publisher, "publisher", session->name, &stuck);
	}
	return stuck.size ? buffer_take(&stuck) : NULL;
}

static void on_check_due(int fd, short what, void *context)
{
	struct watchdog *watchdog = context;
	AUTO_FREE char *before = watchdog->stuck;

	(void)fd, (void)what;
	watchdog->stuck = find_stuck_threads(watchdog);
	if (!watchdog->stuck)
		sd_notify(false, "WATCHDOG=1");
	if (!text_equal(before, watchdog->stuck)) {
		if (watchdog->stuck)
			log_error("These threads have made no progress for %s: %s.",
				  duration_format(watchdog->patience).text, watchdog->stuck);
		else
			log_info("Every thread is making progress again.");
	}
	/* The other threads have had their time. The stuck one could never be joined. */
	if (watchdog->stuck && watchdog->stopping_since &&
	    clock_now(CLOCK_MONOTONIC) - watchdog->stopping_since >= watchdog->patience) {
		log_error(
			"Exiting without them. The next start repairs any file that is left open.");
		_exit(EXIT_FAILURE);
	}
	timer_set(watchdog->timer, watchdog->patience / CHECKS_IN_PATIENCE);
}

static void hear(struct observer *observer, const struct session_event *event)
{
	struct watchdog *watchdog = (struct watchdog *)observer;

	/* A private daemon has no next start, and its client decides how long to wait. */
	if (event->kind != SESSIONS_SHUTTING_DOWN || watchdog->sessions->private)
		return;
	watchdog->stopping_since = clock_now(CLOCK_MONOTONIC);
	if (!watchdog->patience || watchdog->patience > SHUTDOWN_PATIENCE)
		watchdog->patience = SHUTDOWN_PATIENCE;
	timer_set(watchdog->timer, 0);
}

struct watchdog *watchdog_new(struct session_table *sessions)
{
	struct watchdog *watchdog = NEW(struct watchdog);
	uint64_t timeout_us;

	watchdog->observer.hear = hear;
	watchdog->sessions = sessions;
	watchdog->timer = evtimer_new(sessions->base, on_check_due, watchdog);
	sessions_add_observer(sessions, &watchdog->observer);
	if (!sessions->private && sd_watchdog_enabled(false, &timeout_us) > 0) {
		watchdog->patience = timeout_us * NS_PER_US;
		timer_set(watchdog->timer, 0);
	}
	return watchdog;
}

void watchdog_destroy(struct watchdog *watchdog)
{
	sessions_remove_observer(watchdog->sessions, &watchdog->observer);
	event_free(watchdog->timer);
	free(watchdog->stuck);
	free(watchdog);
}
