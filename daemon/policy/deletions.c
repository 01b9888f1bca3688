#include "daemon/policy/deletions.h"

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "daemon/session/session_files.h"
#include "daemon/session/state_machine.h"

#include <errno.h>
#include <sys/inotify.h>
#include <unistd.h>

struct deletions {
	struct policy policy;
	int fd; /* -1 if inotify can't be had */
	struct event *ready;
};

struct deletions_state {
	int watch; /* inotify's number for the session's directory, which is positive */
};

/* A look at one directory, after inotify has lost events. */
struct rescan {
	const struct session_table *sessions;
	char *session;
	uint64_t through;	   /* later files were not yet closed when it began */
	char open[FILE_NAME_SIZE]; /* the file that was being written then, or "" */
	struct strings names;	   /* sorted */
};

/* Otherwise samples would go on into a file with no name. Closing it reports the loss. */
static void close_deleted_file(struct session *session, const char *name)
{
	struct file_info open;

	if (!session_open_file(session, &open) || !text_equal(open.name, name))
		return;

	struct operation *operation =
		operation_new(OPERATION_SWITCH_OUTPUT, ORIGIN_POLICY, NULL, NULL);

	operation->file_reason = FILE_REASON_DISK;
	operation->sequence = open.sequence;
	session_submit(session, operation);
}

static struct error *list_directory(void *context)
{
	struct rescan *rescan = context;

	return storage_list_files(rescan->sessions->storage, rescan->session, &rescan->names);
}

static int compare_names(const void *name, const void *item)
{
	return strcmp(name, *(char *const *)item);
}

static bool was_found(const struct rescan *rescan, const char *name)
{
	const struct strings *names = &rescan->names;

	return names->count &&
	       bsearch(name, names->items, names->count, sizeof(*names->items), compare_names);
}

static void on_listed(void *context, struct error *error)
{
	AUTO_FREE struct rescan *rescan = context;
	struct session *session = session_lookup(rescan->sessions, rescan->session);

	if (error && error->number == ENOENT)
		error_free(MOVE(error));
	if (session && !error) {
		const struct archive *archive = &session->archive;

		for (size_t i = 0; i < archive_index_after(archive, rescan->through);)
			if (was_found(rescan, archive->files.items[i]->name))
				i++;
			else
				session_forget_file(session, i);
		if (!was_found(rescan, rescan->open))
			close_deleted_file(session, rescan->open);
	}
	log_and_free(LOG_WARNING, rescan->session, error);
	strings_clear(&rescan->names);
	free(rescan->session);
}

/* On the disk's thread, so that no repair or removal comes between the listing and its use. */
static void rescan_all(const struct session_table *sessions)
{
	SESSIONS_EACH(session, sessions) {
		struct rescan *rescan = NEW(struct rescan);
		struct file_info open;

		rescan->sessions = sessions;
		rescan->session = xstrdup(session->name);
		rescan->through = session->archive.last_sequence;
		if (session_open_file(session, &open))
			memcpy(rescan->open, open.name, sizeof(rescan->open));
		worker_submit(sessions->disk, list_directory, on_listed, rescan);
	}
}

static void forget_closed_file(struct session *session, const char *name, uint64_t sequence)
{
	size_t past = archive_index_after(&session->archive, sequence);

	if (past && text_equal(session->archive.files.items[past - 1]->name, name))
		session_forget_file(session, past - 1);
}

static struct deletions_state *state_of(struct deletions *deletions, const struct session *session)
{
	return policy_session_state(&deletions->policy, session);
}

static void take_change(struct deletions *deletions, const struct inotify_event *change)
{
	uint64_t sequence;
	bool is_open;

	if (change->mask & IN_Q_OVERFLOW)
		rescan_all(deletions->policy.sessions);
	if (!change->len || !file_name_parse(change->name, &sequence, &is_open))
		return;
	SESSIONS_EACH(session, deletions->policy.sessions) {
		if (state_of(deletions, session)->watch != change->wd)
			continue;
		if (!is_open)
			forget_closed_file(session, change->name, sequence);
		else if (change->mask & IN_DELETE)
			close_deleted_file(session, change->name);
	}
}

static void on_ready(int fd, short what, void *context)
{
	_Alignas(struct inotify_event) char bytes[16 * KIB];
	ssize_t size = read(fd, bytes, sizeof(bytes));

	(void)what;
	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *change = (const void *)(bytes + at);

		take_change(context, change);
		at += (ssize_t)(sizeof(*change) + change->len);
	}
}

static void hear(struct policy *policy, const struct session_event *event)
{
	struct deletions *deletions = (struct deletions *)policy;

	if (event->kind != SESSION_DIRECTORY_OPENED || deletions->fd < 0)
		return;

	/* By way of the descriptor, so that nothing is looked up on the disk. */
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", event->dir_fd);

	state_of(deletions, event->session)->watch =
		inotify_add_watch(deletions->fd, path, IN_DELETE | IN_MOVED_FROM);
}

static void open_policy(struct policy *policy)
{
	struct deletions *deletions = (struct deletions *)policy;

	deletions->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (deletions->fd < 0)
		return;
	deletions->ready = event_new(policy->sessions->base, deletions->fd, EV_READ | EV_PERSIST,
				     on_ready, deletions);
	event_add(deletions->ready, NULL);
}

static void close_policy(struct policy *policy)
{
	struct deletions *deletions = (struct deletions *)policy;

	if (deletions->ready)
		event_free(deletions->ready);
	fd_close(&deletions->fd);
}

const struct policy_type deletions_policy = {
	.name = "deletions",
	.size = sizeof(struct deletions),
	.session_state_size = sizeof(struct deletions_state),
	.open = open_policy,
	.close = close_policy,
	.hear = hear,
};
