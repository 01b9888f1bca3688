/* Watch: the present state, the files that the client has missed, then each change. */
#include "daemon/control/handlers.h"

#include "daemon/control/records.h"

struct watcher {
	struct observer observer; /* first, so that it leads back here */
	struct call *call;
	const struct session *session; /* NULL: all of them */
};

static struct json_object *news_record(const struct news *news)
{
	static const char *const types[] = {
		[NEWS_STATE] = "state",
		[NEWS_FILE] = "file",
		[NEWS_TRIGGER] = "trigger",
		[NEWS_LOSS] = "loss",
	};
	struct json_object *record = record_with("type", json_text(types[news->kind]));

	json_set_time(record, "time", clock_now(CLOCK_REALTIME));
	json_set(record, "session", news->session ? session_record(news->session) : NULL);
	if (news->file)
		json_set(record, "file", file_record(news->session, news->file));
	if (news->trigger)
		json_set(record, "trigger", trigger_record(news->trigger));
	return record;
}

static void watcher_destroy(void *context)
{
	struct watcher *watcher = context;

	service_forget(watcher->call->service, &watcher->observer);
	free(watcher);
}

static void hear(struct observer *observer, const struct news *news)
{
	struct watcher *watcher = (struct watcher *)observer;
	struct call *call = watcher->call;

	if (watcher->session && watcher->session != news->session)
		return;
	if (watcher->session && news->last) {
		watcher_destroy(watcher);
		call_reply(call, news_record(news));
	} else {
		call_continue(call, news_record(news));
	}
}

static void send_news(struct call *call, struct news news)
{
	call_continue(call, news_record(&news));
}

static void send_past(struct call *call, const struct session *session)
{
	struct json_object *parameters = call->request.parameters;
	const struct archive *archive = &session->archive;

	send_news(call, (struct news){.kind = NEWS_STATE, .session = session});
	if (!json_get(parameters, "after", json_type_int))
		return;
	for (size_t i = archive_index_after(archive, json_get_u64(parameters, "after"));
	     i < archive->files.count; i++)
		send_news(call, (struct news){NEWS_FILE, session, .file = archive->files.items[i]});
}

struct error *handle_watch(struct call *call)
{
	const char *name = json_get_text(call->request.parameters, "name");
	struct session *only = NULL;
	bool any = false;

	if (!call->request.more || call->request.oneway)
		return error_hint(error_new(ERROR_INVALID_REQUEST, "Watch has many replies."),
				  "Send it with \"more\": true, and without \"oneway\".");
	if (name)
		TRY(session_find(call->service, name, &only));
	SESSIONS_EACH(session, call->service)
		if (session->run && (!only || session == only)) {
			send_past(call, session);
			any = true;
		}
	/* A first reply tells the client that nothing can pass unseen from now on. */
	if (!any)
		send_news(call, (struct news){.kind = NEWS_STATE});

	struct watcher *watcher = NEW(struct watcher);

	*watcher = (struct watcher){.observer.hear = hear, .call = call, .session = only};
	service_observe(call->service, &watcher->observer);
	call->cancel = watcher_destroy;
	call->context = watcher;
	return NULL;
}
