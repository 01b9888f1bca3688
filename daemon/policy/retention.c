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

/* A file that a limit could delete: the oldest of its rank in its session. */
struct victim {
	struct session *session;
	const struct archived_file *file; /* NULL: there is none */
	const char *awaited_by;		  /* a policy that has yet to handle it, or NULL */
	bool spared;			  /* for its trigger, while there are other files */
};

static struct victim oldest_of_rank(const struct retention *retention, struct session *session,
				    enum file_rank rank, bool keeps_newest)
{
	const struct archive *archive = &session->archive;
	const struct archived_file *file = archive->ranks[rank].oldest;

	if (!file || (keeps_newest && file == *VECTOR_LAST(&archive->files)))
		return (struct victim){0};
	return (struct victim){session, file,
			       policies_awaiting(retention->policy.all, session, file->sequence),
			       false};
}

static void delete_victim(const struct victim *victim)
{
	session_delete_file(victim->session,
			    archive_index_of(&victim->session->archive, victim->file));
}

/* The file that a keep-* limit takes next. The newest one stays. */
static struct victim next_in_session(const struct retention *retention, struct session *session,
				     bool spares_triggered)
{
	struct victim ordinary = oldest_of_rank(retention, session, RANK_ORDINARY, true);
	struct victim triggered = oldest_of_rank(retention, session, RANK_TRIGGERED, true);

	if (!ordinary.file)
		return triggered;
	return triggered.file && !spares_triggered &&
			       triggered.file->sequence < ordinary.file->sequence
		       ? triggered
		       : ordinary;
}

/* `triggered` is the part of `used` that files closed by a trigger take. True if one was deleted.
 */
static bool apply_keep_limit(const struct retention *retention, struct session *session,
			     uint64_t limit, uint64_t used, uint64_t triggered)
{
	if (!limit || used <= limit)
		return false;

	struct victim victim = next_in_session(retention, session, triggered <= limit / 2);

	if (!victim.file || victim.awaited_by)
		return false;
	delete_victim(&victim);
	return true;
}

/* Gives the time at which the next file expires, by the wall clock. */
static uint64_t apply_keep_for(const struct retention *retention, struct session *session,
			       uint64_t now)
{
	uint64_t keep_for = session->run->options.keep_for, due;

	while (keep_for) {
		struct victim victim = next_in_session(retention, session, false);

		if (!victim.file || victim.awaited_by ||
		    __builtin_add_overflow(victim.file->end, keep_for, &due))
			break;
		if (due > now)
			return due;
		delete_victim(&victim);
	}
	return NEVER;
}

static void show_fullness(struct session *session, const char *limit, bool full)
{
	AUTO_FREE char *warning =
		xasprintf("Held files fill %s, so other files are deleted as soon "
			  "as a newer one is closed. Release some, or raise it.",
			  limit);

	if (full)
		session_warn(session, warning);
	else
		run_withdraw_warning(session->run, warning);
}

/* The newest file stays too, so held files fill a limit that has no room left for that one. */
static void show_full_keep_limits(struct session *session)
{
	const struct session_options *options = &session->run->options;
	const struct archive *archive = &session->archive;
	const struct ranked_files *held = &archive->ranks[RANK_HELD];
	const struct archived_file *newest = held->count ? *VECTOR_LAST(&archive->files) : NULL;

	show_fullness(session, "keep-files",
		      options->keep_files && held->count >= options->keep_files);
	show_fullness(session, "keep-size",
		      options->keep_size && newest &&
			      held->bytes + (newest->rank == RANK_HELD ? 0 : newest->bytes) >=
				      options->keep_size);
}

static void apply_keep_limits(struct retention *retention, struct session *session)
{
	if (!session->run)
		return;

	const struct session_options *options = &session->run->options;
	const struct archive *archive = &session->archive;
	const struct ranked_files *triggered = &archive->ranks[RANK_TRIGGERED];
	uint64_t now = clock_now(CLOCK_REALTIME);

	/* First, so that an expired file does not take the place of one that could stay. */
	apply_keep_for(retention, session, now);
	while (apply_keep_limit(retention, session, options->keep_files, archive->files.count,
				triggered->count) ||
	       apply_keep_limit(retention, session, options->keep_size, archive->bytes,
				triggered->bytes))
		continue;

	uint64_t due = apply_keep_for(retention, session, now);

	if (due < retention->expiry_due) {
		retention->expiry_due = due;
		timer_set(retention->expiry, MIN(due - now, LONGEST_WAIT));
	}
	show_full_keep_limits(session);
}

static uint64_t size_of_rank(const struct session_table *sessions, enum file_rank rank)
{
	uint64_t bytes = 0;

	SESSIONS_EACH(session, sessions)
		bytes += session->archive.ranks[rank].bytes;
	return bytes;
}

static bool goes_first(const struct victim *a, const struct victim *b)
{
	if (!a->awaited_by != !b->awaited_by)
		return b->awaited_by;
	return a->spared != b->spared ? b->spared : a->file->end < b->file->end;
}

/* The file that max-size takes next. An active session keeps its newest. */
static struct victim next_of_all(const struct retention *retention)
{
	const struct session_table *sessions = retention->policy.sessions;
	bool spares_triggered =
		size_of_rank(sessions, RANK_TRIGGERED) <= sessions->config->daemon.max_size / 2;
	struct victim chosen = {0};

	SESSIONS_EACH(session, sessions)
		for (enum file_rank rank = 0; session->run && rank < RANK_HELD; rank++) {
			struct victim victim = oldest_of_rank(retention, session, rank,
							      session_is_active(session));

			victim.spared = spares_triggered && rank == RANK_TRIGGERED;
			if (victim.file && (!chosen.file || goes_first(&victim, &chosen)))
				chosen = victim;
		}
	return chosen;
}

static void warn_if_awaited(const struct victim *victim)
{
	if (!victim->awaited_by)
		return;

	AUTO_FREE char *warning = xasprintf(
		"To stay within max-size, files were deleted that %s had not yet handled.",
		victim->awaited_by);

	session_warn(victim->session, warning);
}

static void set_over_limit(struct retention *retention, bool over_limit, uint64_t size)
{
	if (over_limit && !retention->over_limit)
		log_warning("The data takes %s, above max-size, but all of it is held or in use.",
			    size_format(size).text);
	retention->over_limit = over_limit;
	SESSIONS_EACH(session, retention->policy.sessions)
		if (session->run)
			show_fullness(session, "max-size",
				      over_limit && session->archive.ranks[RANK_HELD].count);
}

/* Stops for each sweep, which may free enough by itself, and is called again after it. */
static void apply_max_size(struct retention *retention)
{
	const struct session_table *sessions = retention->policy.sessions;
	uint64_t limit = sessions->config->daemon.max_size;
	uint64_t size = limit ? data_size(sessions) : 0;

	while (size > limit) {
		if (store_sweep_is_pending(retention->policy.all) || sessions->stopping)
			return;

		struct victim victim = next_of_all(retention);

		if (!victim.file)
			break;
		warn_if_awaited(&victim);
		size -= victim.file->bytes;
		delete_victim(&victim);
	}
	set_over_limit(retention, size > limit, size);
}

/*
 * Near max-size, a new file takes the place of up to twice its size in old ones, until the store
 * has its headroom. So it is always a recording that displaces another, and never a binary.
 */
static void make_headroom(struct retention *retention, const struct file_info *added)
{
	const struct session_table *sessions = retention->policy.sessions;
	uint64_t limit = sessions->config->daemon.max_size, allowance = 2 * added->bytes;

	while (limit && !sessions->stopping && !store_sweep_is_pending(retention->policy.all) &&
	       data_size(sessions) + store_limits_headroom(sessions) > limit) {
		struct victim victim = next_of_all(retention);

		if (!victim.file || victim.awaited_by || victim.spared ||
		    victim.file->bytes > allowance)
			return;
		allowance -= victim.file->bytes;
		delete_victim(&victim);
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

	uint64_t fixed = catalog_store_size(sessions->catalog) + size_of_rank(sessions, RANK_HELD);
	uint64_t share = (limit - MIN(limit, fixed)) / (FILES_THAT_FIT * active);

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
	case SESSION_HOLDS_CHANGED:
	case SESSION_POLICY_CHANGED:
		apply_keep_limits(retention, event->session);
		apply_max_size(retention);
		if (event->kind == SESSION_FILE_ADDED)
			make_headroom(retention, event->file);
		break;
	case SESSION_FILE_DROPPED: /* Somebody may have deleted a held file. */
		if (event->session->run)
			show_full_keep_limits(event->session);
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
