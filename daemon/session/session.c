#include "daemon/session/session.h"

#include "common/base/log.h"
#include "common/base/text.h"

#include <utlist.h>

#define MAX_NAMES_IN_HINT 20

static int compare_names(const struct session *a, const struct session *b)
{
	return strcmp(a->name, b->name);
}

struct session *session_obtain(struct service *service, const char *name)
{
	struct session *session = session_lookup(service, name);

	if (session)
		return session;
	session = NEW(struct session);
	session->service = service;
	session->name = xstrdup(name);
	session->dir_fd = -1;
	DL_INSERT_INORDER(service->sessions, session, compare_names);
	return session;
}

void session_destroy(struct session *session)
{
	DL_DELETE(session->service->sessions, session);
	if (session->retry.timer)
		event_free(session->retry.timer);
	archive_clear(&session->archive);
	run_destroy(session->run);
	free(session->disk.trouble);
	free(session->name);
	free(session);
}

struct session *session_lookup(const struct service *service, const char *name)
{
	SESSIONS_EACH(session, service)
		if (text_equal(session->name, name))
			return session;
	return NULL;
}

struct error *session_find(const struct service *service, const char *name, struct session **ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer names = {0};
	size_t count = 0;

	*ret = session_lookup(service, name);
	if (*ret && (*ret)->run)
		return NULL;
	SESSIONS_EACH(session, service)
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
	return session->collector || session->launching;
}

size_t sessions_active(const struct service *service)
{
	size_t count = 0;

	SESSIONS_EACH(session, service)
		count += session_is_active(session);
	return count;
}

void sessions_count_states(const struct service *service, size_t counts[SESSION_STATE_COUNT])
{
	memset(counts, 0, SESSION_STATE_COUNT * sizeof(*counts));
	SESSIONS_EACH(session, service)
		if (session->run)
			counts[session->run->state]++;
}

struct run *session_current_run(const struct session *session)
{
	return session->launching ? session->launching : session->run;
}

void session_stop_collector(struct session *session, const char *reason)
{
	if (session->stop_reason)
		return;
	session->stop_reason = reason;
	collector_stop(session->collector, text_equal(reason, REASON_SHUTDOWN)
						   ? FILE_REASON_SHUTDOWN
						   : FILE_REASON_STOP);
}

/* The client of a private daemon shows these things in its own way. */
static int priority_for(const struct session *session, int priority)
{
	return session->service->setup.private ? LOG_DEBUG : priority;
}

void session_warn(struct session *session, const char *warning)
{
	struct run *run = session_current_run(session);

	if (!run || run_warn(run, warning))
		log_session(priority_for(session, LOG_WARNING), session->name, "%s", warning);
}

void session_announce(const struct session *session, struct news news)
{
	struct observer *observer, *next;

	news.session = session;
	if (session->run)
		DL_FOREACH_SAFE(session->service->observers, observer, next)
			observer->hear(observer, &news);
}

void session_announce_state(const struct session *session)
{
	const struct run *run = session->run;
	AUTO_CLEAR(buffer_clear) struct buffer line = {0};
	int priority = run->state == SESSION_FAILED ? LOG_ERR
		       : session->disk.trouble	    ? LOG_WARNING
						    : LOG_INFO;

	buffer_add_text(&line, session_state_name(run->state));
	if (run->reason)
		buffer_printf(&line, " (%s)", run->reason);
	if (run->message)
		buffer_printf(&line, ": %s", run->message);
	log_session(priority_for(session, priority), session->name, "%s", buffer_text(&line));
	session_announce(session, (struct news){.kind = NEWS_STATE});
}
