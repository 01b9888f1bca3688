#include "daemon/policy/disk_monitor.h"

#include "daemon/session/saved_state.h"
#include "daemon/session/state_machine.h"

#include <errno.h>

#define INTERVAL NS_PER_S
/* While there is this much room above min-free and nothing else to watch, it looks less often. */
#define AMPLE_ROOM (10 * GIB)
#define RELAXED_INTERVAL (10 * NS_PER_S)
#define LONGEST_BACKOFF_SHIFT 6 /* a second, doubled this many times */

struct disk_monitor {
	struct policy policy;
	struct event *timer;
	bool checking;
	bool relaxed; /* the timer is set to RELAXED_INTERVAL */

	/* The job's, while it is checking. */
	bool try_writing;
	uint64_t free_space;
};

struct disk_state {
	unsigned faults;   /* write errors since a file last closed well */
	uint64_t retry_at; /* CLOCK_MONOTONIC */
	bool pending;	   /* a pause or a resume is in the session's queue */
};

static struct disk_state *state_of(struct disk_monitor *monitor, const struct session *session)
{
	return policy_session_state(&monitor->policy, session);
}

/* Has it check again soon, even if no session is active. */
static void wake(struct disk_monitor *monitor)
{
	if (monitor->checking || monitor->policy.sessions->stopping)
		return;
	if (monitor->relaxed)
		evtimer_del(monitor->timer);
	monitor->relaxed = false;
	timer_set_once(monitor->timer, INTERVAL);
}

/* Room for a little while, so that a session does not flap around min-free. */
static bool has_room_to_resume(uint64_t free_space, uint64_t min_free)
{
	return free_space >= min_free && free_space - min_free >= MIN(min_free / 8, 16 * MIB);
}

static char *describe_shortage(const struct session_table *sessions, uint64_t free_space)
{
	uint64_t min_free = sessions->config->daemon.min_free;

	if (free_space >= min_free)
		return NULL;
	return xasprintf("The disk of %s had %s free, less than min-free (%s). "
			 "Recording resumes when there is room.",
			 sessions->storage->path, size_format(free_space).text,
			 size_format(min_free).text);
}

static void on_done(void *context, const struct session *session, const struct outcome *outcome)
{
	(void)outcome;
	state_of(context, session)->pending = false;
}

/* Takes the text. Without one, the session resumes. */
static void set_trouble(struct disk_monitor *monitor, struct session *session, char *trouble)
{
	struct operation *operation = operation_new(trouble ? OPERATION_PAUSE : OPERATION_RESUME,
						    ORIGIN_POLICY, on_done, monitor);

	operation->pause_reason = PAUSE_DISK;
	operation->pause_message = trouble;
	state_of(monitor, session)->pending = true;
	session_submit(session, operation);
}

static bool may_retry(struct disk_monitor *monitor, const struct session *session)
{
	return session_is_paused_for(session, PAUSE_DISK) &&
	       clock_now(CLOCK_MONOTONIC) >= state_of(monitor, session)->retry_at;
}

static struct error *check_disk(void *context)
{
	struct disk_monitor *monitor = context;
	const struct storage *storage = monitor->policy.sessions->storage;

	monitor->free_space = storage_free_space(storage);
	return monitor->try_writing ? storage_try_writing(storage) : NULL;
}

static void judge_session(struct disk_monitor *monitor, struct session *session, bool writable)
{
	const struct session_table *sessions = monitor->policy.sessions;

	if (!session_is_paused_for(session, PAUSE_DISK)) {
		char *shortage = describe_shortage(sessions, monitor->free_space);

		if (shortage)
			set_trouble(monitor, session, shortage);
	} else if (may_retry(monitor, session) &&
		   (writable || !state_of(monitor, session)->faults) &&
		   has_room_to_resume(monitor->free_space, sessions->config->daemon.min_free)) {
		set_trouble(monitor, session, NULL);
	}
}

static bool may_relax(struct disk_monitor *monitor)
{
	const struct daemon_settings *settings = &monitor->policy.sessions->config->daemon;

	SESSIONS_EACH(session, monitor->policy.sessions)
		if (session_is_paused_for(session, PAUSE_DISK) || session->saving.failed ||
		    state_of(monitor, session)->pending)
			return false;
	return !settings->max_size && monitor->free_space > settings->min_free &&
	       monitor->free_space - settings->min_free >= AMPLE_ROOM;
}

static void on_checked(void *context, struct error *error)
{
	struct disk_monitor *monitor = context;
	const struct session_table *sessions = monitor->policy.sessions;
	bool writable = monitor->try_writing && !error;

	error_free(error);
	monitor->checking = false;
	if (sessions->stopping)
		return;
	SESSIONS_EACH(session, sessions) {
		if (session->phase == PHASE_ACTIVE && !state_of(monitor, session)->pending)
			judge_session(monitor, session, writable);
		saved_state_refresh(session);
	}
	sessions_announce(sessions, (struct session_event){.kind = SESSIONS_DISK_CHECKED,
							   .free_space = monitor->free_space});
	if (sessions_active(sessions)) {
		monitor->relaxed = may_relax(monitor);
		timer_set(monitor->timer, monitor->relaxed ? RELAXED_INTERVAL : INTERVAL);
	}
}

static void on_timer(int fd, short what, void *context)
{
	struct disk_monitor *monitor = context;

	(void)fd, (void)what;
	monitor->checking = true;
	monitor->try_writing = false;
	SESSIONS_EACH(session, monitor->policy.sessions)
		if (state_of(monitor, session)->faults && may_retry(monitor, session))
			monitor->try_writing = true;
	worker_submit(monitor->policy.sessions->disk, check_disk, on_checked, monitor);
}

static void admit(struct disk_monitor *monitor, const struct session *session,
		  struct admission *admission)
{
	struct disk_state *state = state_of(monitor, session);

	admission->disk_trouble = describe_shortage(session->table, admission->free_space);
	state->faults = 0;
	state->retry_at = 0;
	wake(monitor);
}

static void on_write_failed(struct disk_monitor *monitor, struct session *session,
			    const struct error *error)
{
	struct disk_state *state = state_of(monitor, session);

	/* Somebody has deleted the open file, or its directory, and no wait brings that back. */
	if (error->number == ENOENT) {
		session_submit(session, operation_new(OPERATION_REOPEN, ORIGIN_POLICY, NULL, NULL));
		return;
	}
	wake(monitor);
	state->retry_at = clock_now(CLOCK_MONOTONIC) +
			  (NS_PER_S << MIN(state->faults, LONGEST_BACKOFF_SHIFT));
	state->faults++;
	set_trouble(monitor, session,
		    xasprintf("%s Recording resumes when the disk takes writes again.",
			      error->message));
}

static void hear(struct policy *policy, const struct session_event *event)
{
	struct disk_monitor *monitor = (struct disk_monitor *)policy;

	switch (event->kind) {
	case SESSION_LAUNCHING:
		admit(monitor, event->session, event->admission);
		break;
	case SESSION_WRITE_FAILED:
		on_write_failed(monitor, event->session, event->error);
		break;
	case SESSION_FILE_ADDED:
		if (session_event_is_good_write(event))
			state_of(monitor, event->session)->faults = 0;
		break;
	case SESSION_COLLECTOR_ENDED:
	case SESSION_SAVE_FAILED:
	case SESSIONS_RECONFIGURED:
		wake(monitor);
		break;
	default:
		break;
	}
}

static void open_policy(struct policy *policy)
{
	((struct disk_monitor *)policy)->timer =
		evtimer_new(policy->sessions->base, on_timer, policy);
}

static void close_policy(struct policy *policy)
{
	event_free(((struct disk_monitor *)policy)->timer);
}

const struct policy_type disk_monitor_policy = {
	.name = "disk monitor",
	.size = sizeof(struct disk_monitor),
	.session_state_size = sizeof(struct disk_state),
	.open = open_policy,
	.close = close_policy,
	.hear = hear,
};
