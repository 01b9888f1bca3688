#include "daemon/session/session.h"

#include "common/base/log.h"
#include "common/base/text.h"

#include <utlist.h>

#define MAX_NAMES_IN_HINT 20

static int compare_names(const struct session *a, const struct session *b)
{
	return strcmp(a->name, b->name);
}

struct session *session_obtain(struct session_table *table, const char *name)
{
	struct session *session = session_lookup(table, name);

	if (session)
		return session;
	session = NEW(struct session);
	session->table = table;
	session->name = xstrdup(name);
	session->dir_fd = -1;
	DL_INSERT_INORDER(table->first, session, compare_names);
	return session;
}

void session_destroy(struct session *session)
{
	session_announce(session, (struct session_event){.kind = SESSION_DESTROYED});
	DL_DELETE(session->table->first, session);
	archive_clear(&session->archive);
	run_destroy(session->run);
	free(session->name);
	free(session);
}

struct session *session_lookup(const struct session_table *table, const char *name)
{
	SESSIONS_EACH(session, table)
		if (text_equal(session->name, name))
			return session;
	return NULL;
}

struct error *session_find(const struct session_table *table, const char *name,
			   struct session **ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};
	size_t count = 0;

	*ret = session_lookup(table, name);
	if (*ret && (*ret)->run)
		return NULL;
	SESSIONS_EACH(session, table)
		if (session->run && count++ < MAX_NAMES_IN_HINT)
			buffer_printf(&names, "%s%s", names.size ? ", " : "", session->name);
	if (count > MAX_NAMES_IN_HINT)
		buffer_printf(&names, " and %zu more", count - MAX_NAMES_IN_HINT);

	struct error *error = error_new(ERROR_NO_SUCH_SESSION, "No session is named '%s'.", name);

	return count ? error_hint(error, "Sessions: %s", buffer_text(&names))
		     : error_hint(error, "There are no sessions.");
}

bool session_is_active(const struct session *session)
{
	return session->phase != PHASE_IDLE && session->phase != PHASE_REMOVING;
}

size_t sessions_active(const struct session_table *table)
{
	size_t count = 0;

	SESSIONS_EACH(session, table)
		count += session_is_active(session);
	return count;
}

void sessions_count_states(const struct session_table *table, size_t counts[SESSION_STATE_COUNT])
{
	memset(counts, 0, SESSION_STATE_COUNT * sizeof(*counts));
	SESSIONS_EACH(session, table)
		if (session->run)
			counts[session->run->state]++;
}

struct run *session_current_run(const struct session *session)
{
	return session->launching ? session->launching : session->run;
}

bool session_is_paused_for(const struct session *session, enum pause_reason reason)
{
	return session_is_active(session) && (session_current_run(session)->pauses & reason);
}

bool session_open_file(const struct session *session, struct file_info *ret)
{
	if (!session->collector || !collector_open_file(session->collector, ret))
		return false;
	file_info_clear(ret);
	return true;
}

/* The client of a private daemon shows these things in its own way. */
static int priority_for(const struct session *session, int priority)
{
	return session->table->private ? LOG_DEBUG : priority;
}

void session_warn(struct session *session, const char *warning)
{
	struct run *run = session_current_run(session);

	if (!run || run_warn(run, warning))
		log_session(priority_for(session, LOG_WARNING), session->name, "%s", warning);
}

void sessions_add_observer(struct session_table *table, struct observer *observer)
{
	DL_APPEND(table->observers, observer);
}

void sessions_remove_observer(struct session_table *table, struct observer *observer)
{
	DL_DELETE(table->observers, observer);
}

void sessions_announce(const struct session_table *table, struct session_event event)
{
	struct observer *observer, *next;

	DL_FOREACH_SAFE(table->observers, observer, next)
		observer->hear(observer, &event);
}

void session_announce(struct session *session, struct session_event event)
{
	event.session = session;
	sessions_announce(session->table, event);
}

void session_announce_state(struct session *session)
{
	const struct run *run = session->run;
	AUTO_CLEAR(buffer_clear) struct buffer line = {0};
	int priority = run->state == SESSION_FAILED ? LOG_ERR
		       : run->pauses & PAUSE_DISK   ? LOG_WARNING
						    : LOG_INFO;

	buffer_add_text(&line, session_state_name(run->state));
	if (run_reason(run))
		buffer_printf(&line, " (%s)", run_reason(run));
	if (run->message)
		buffer_printf(&line, ": %s", run->message);
	log_session(priority_for(session, priority), session->name, "%s", buffer_text(&line));
	session_announce(session, (struct session_event){.kind = SESSION_STATE_CHANGED});
}
