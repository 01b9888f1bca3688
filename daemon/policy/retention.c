#include "daemon/policy/retention.h"

#include "common/base/log.h"
#include "daemon/binaries/catalog.h"
#include "daemon/policy/data_size.h"
#include "daemon/policy/store_limits.h"
#include "daemon/policy/store_sweep.h"
#include "daemon/session/session_files.h"
#include "daemon/session/state_machine.h"

#define NEVER UINT64_MAX
/* Under max-size, so many of each active session's files must fit, the open one included. */
#define FILES_THAT_FIT 4
#define SMALLEST_SHARE (64 * KIB)
/* The wall clock can be set, so a long wait is made in steps. */
#define LONGEST_WAIT (3600 * NS_PER_S)

struct retention {
	struct policy policy;
	struct event *expiry; /* of the next file under keep-for */
	uint64_t expiry_due;  /* wall clock */
	bool over_limit;      /* and nothing more may be deleted */
};

struct retention_state {
	uint64_t closing; /* the sequence number of the last file that max-size asked to close */
};

static const struct archived_file *oldest_file(const struct session *session)
{
	return session->archive.files.items[0];
}

/* The name of a policy that has yet to handle the session's oldest file, or NULL. */
static const char *oldest_awaited_by(const struct retention *retention,
				     const struct session *session)
{
	return policies_awaiting(retention->policy.all, session, oldest_file(session)->sequence);
}

/* When the keep-* limits let the oldest file go, by the wall clock. The newest file stays. */
static uint64_t oldest_due(const struct retention *retention, const struct session *session)
{
	const struct session_options *options = &session->run->options;
	const struct archive *archive = &session->archive;
	uint64_t due;

	if (archive->files.count < 2 || oldest_awaited_by(retention, session))
		return NEVER;
	if (options->keep_files && archive->files.count > options->keep_files)
		return 0;
	if (options->keep_size && archive->bytes > options->keep_size)
		return 0;
	if (!options->keep_for ||
	    __builtin_add_overflow(oldest_file(session)->end, options->keep_for, &due))
		return NEVER;
	return due;
}

static void apply_keep_limits(struct retention *retention, struct session *session)
{
	uint64_t now = clock_now(CLOCK_REALTIME), due;

	if (!session->run)
		return;
	while ((due = oldest_due(retention, session)) <= now)
		session_delete_file(session, 0);
	if (due < retention->expiry_due) {
		retention->expiry_due = due;
		timer_set(retention->expiry, MIN(due - now, LONGEST_WAIT));
	}
}

/* Whether a's oldest file goes before b's. */
static bool goes_first(const struct retention *retention, const struct session *a,
		       const struct session *b)
{
	bool a_awaited = oldest_awaited_by(retention, a),
	     b_awaited = oldest_awaited_by(retention, b);

	return a_awaited != b_awaited ? b_awaited : oldest_file(a)->end < oldest_file(b)->end;
}

/* The session whose oldest file is the next to go, or NULL. An active one keeps its newest. */
static struct session *choose_victim(const struct retention *retention)
{
	struct session *victim = NULL;

	SESSIONS_EACH(session, retention->policy.sessions) {
		size_t kept = session_is_active(session) ? 1 : 0;

		if (session->run && session->archive.files.count > kept &&
		    (!victim || goes_first(retention, session, victim)))
			victim = session;
	}
	return victim;
}

static void warn_if_awaited(const struct retention *retention, struct session *victim)
{
	const char *policy = oldest_awaited_by(retention, victim);

	if (!policy)
		return;

	AUTO_FREE char *warning = xasprintf(
		"To stay within max-size, files were deleted that %s had not yet handled.", policy);

	session_warn(victim, warning);
}

/* Stops for each sweep, which may free enough by itself, and is called again after it. */
static void apply_max_size(struct retention *retention)
{
	const struct session_table *sessions = retention->policy.sessions;
	uint64_t limit = sessions->config->daemon.max_size;
	uint64_t size = limit ? data_size(sessions) : 0;

	while (size > limit && !store_sweep_is_pending(retention->policy.all) &&
	       !sessions->stopping) {
		struct session *victim = choose_victim(retention);

		if (!victim) {
			if (!retention->over_limit)
				log_warning("The data takes %s, above max-size, but all of it is "
					    "in use.",
					    size_format(size).text);
			retention->over_limit = true;
			return;
		}
		warn_if_awaited(retention, victim);
		size -= oldest_file(victim)->bytes;
		session_delete_file(victim, 0);
	}
	if (size <= limit)
		retention->over_limit = false;
}

/*
 * Near max-size, a new file takes the place of up to twice its size in old ones, until the store
 * has its headroom. So it is always a recording that displaces another, and never a binary.
 */
static void make_headroom(struct retention *retention, const struct file_info *added)
{
	const struct session_table *sessions = retention->policy.sessions;
	uint64_t limit = sessions->config->daemon.max_size, allowance = 2 * added->bytes;
	struct session *victim;

	while (limit && !sessions->stopping && !store_sweep_is_pending(retention->policy.all) &&
	       data_size(sessions) + store_limits_headroom(sessions) > limit &&
	       (victim = choose_victim(retention)) && !oldest_awaited_by(retention, victim) &&
	       oldest_file(victim)->bytes <= allowance) {
		allowance -= oldest_file(victim)->bytes;
		session_delete_file(victim, 0);
	}
}

static void apply_all_limits(struct retention *retention)
{
	retention->expiry_due = NEVER;
	evtimer_del(retention->expiry);
	SESSIONS_EACH(session, retention->policy.sessions)
		apply_keep_limits(retention, session);
	apply_max_size(retention);
}

static void on_expiry(int fd, short what, void *context)
{
	(void)fd, (void)what;
	apply_all_limits(context);
}

/* An open file can't be deleted, so none may grow until it alone breaks max-size. */
static void close_large_files(struct retention *retention)
{
	const struct session_table *sessions = retention->policy.sessions;
	uint64_t limit = sessions->config->daemon.max_size, active = sessions_active(sessions);

	if (!limit || !active)
		return;

	uint64_t store = catalog_store_size(sessions->catalog);
	uint64_t share = (limit - MIN(limit, store)) / (FILES_THAT_FIT * active);

	SESSIONS_EACH(session, sessions) {
		struct retention_state *state = policy_session_state(&retention->policy, session);
		struct file_info open;

		if (!session_open_file(session, &open) ||
		    open.bytes <= MAX(share, SMALLEST_SHARE) || open.sequence == state->closing)
			continue;

		struct operation *operation =
			operation_new(OPERATION_SWITCH_OUTPUT, ORIGIN_POLICY, NULL, NULL);

		operation->file_reason = FILE_REASON_SIZE;
		operation->sequence = state->closing = open.sequence;
		session_submit(session, operation);
	}
}

static void hear(struct policy *policy, const struct session_event *event)
{
	struct retention *retention = (struct retention *)policy;

	if (!policy->sessions->restored)
		return;
	switch (event->kind) {
	case SESSION_STATE_CHANGED:
	case SESSION_FILE_ADDED:
	case SESSION_POLICY_CHANGED:
		apply_keep_limits(retention, event->session);
		apply_max_size(retention);
		if (event->kind == SESSION_FILE_ADDED)
			make_headroom(retention, event->file);
		break;
	case SESSIONS_RESTORED:
	case SESSIONS_RECONFIGURED:
		apply_all_limits(retention);
		break;
	case SESSIONS_DISK_CHECKED: /* Open files and the store grow unannounced. */
		close_large_files(retention);
		apply_max_size(retention);
		break;
	case SESSIONS_STORE_SWEPT:
		apply_max_size(retention);
		break;
	default:
		break;
	}
}

static void open_policy(struct policy *policy)
{
	struct retention *retention = (struct retention *)policy;

	retention->expiry = evtimer_new(policy->sessions->base, on_expiry, retention);
	retention->expiry_due = NEVER;
}

static void close_policy(struct policy *policy)
{
	event_free(((struct retention *)policy)->expiry);
}

const struct policy_type retention_policy = {
	.name = "retention",
	.size = sizeof(struct retention),
	.session_state_size = sizeof(struct retention_state),
	.open = open_policy,
	.close = close_policy,
	.hear = hear,
};
