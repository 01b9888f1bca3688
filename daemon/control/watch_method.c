/* Watch: the present state, the files that the client has missed, then each change. */
#include "daemon/control/handlers.h"

#include "common/protocol/framing.h"
#include "daemon/control/file_listing.h"
#include "daemon/control/records.h"
#include "daemon/service/service.h"

#include <utlist.h>

/* A reply, or a session's missed files, waiting behind other missed files. */
struct pending {
	struct json_object *reply;
	size_t size; /* bytes that count as unread */
	bool last;
	struct file_listing *listing;
	char *session; /* whose files they are */
	struct pending *prev, *next;
};

struct watcher {
	struct observer observer; /* first, so that it leads back here */
	struct call *call;
	const struct session *session; /* NULL: all of them */
	bool finished;		       /* that session has been removed */
	struct pending *queue;
	size_t queued_size;
};

static struct json_object *change_record(const char *type, const struct session *session)
{
	struct json_object *record = record_with("type", json_text(type));

	json_set_time(record, "time", clock_now(CLOCK_REALTIME));
	json_set(record, "session", session ? session_record(session) : NULL);
	return record;
}

/* NULL for an event that is not reported. */
static struct json_object *event_record(const struct session_event *event)
{
	const struct session *session = event->session;
	struct json_object *record;

	switch (event->kind) {
	case SESSION_STATE_CHANGED:
	case SESSION_REMOVED:
		return change_record("state", session);
	case SESSION_LOST_DATA:
		return change_record("loss", session);
	case SESSION_FILE_ADDED:
		record = change_record("file", session);
		json_set(record, "file", session_file_record(session, event->file, true));
		return record;
	case SESSION_TRIGGERED:
		record = change_record("trigger", session);
		json_set(record, "trigger", trigger_record(event->trigger));
		return record;
	default:
		return NULL;
	}
}

static void push(struct watcher *watcher, struct pending item)
{
	struct pending *pending = xmemdup(&item, sizeof(item));

	watcher->queued_size += item.size;
	DL_APPEND(watcher->queue, pending);
}

static void pop(struct watcher *watcher)
{
	AUTO_FREE struct pending *pending = watcher->queue;

	DL_DELETE(watcher->queue, pending);
	watcher->queued_size -= pending->size;
	json_object_put(pending->reply);
	if (pending->listing)
		file_listing_destroy(pending->listing);
	free(pending->session);
}

static void watcher_destroy(void *context)
{
	struct watcher *watcher = context;

	while (watcher->queue)
		pop(watcher);
	sessions_remove_observer(&watcher->call->service->sessions, &watcher->observer);
	free(watcher);
}

/* Takes the reply. The last one destroys the watcher. */
static void send_reply(struct watcher *watcher, struct json_object *reply, bool last)
{
	struct call *call = watcher->call;

	if (last) {
		watcher_destroy(watcher);
		call_reply(call, reply);
	} else {
		call_continue(call, reply);
	}
}

static void hear(struct observer *observer, const struct session_event *event)
{
	struct watcher *watcher = (struct watcher *)observer;

	if (!event->session || !event->session->run || watcher->finished ||
	    (watcher->session && watcher->session != event->session))
		return;

	struct json_object *reply = event_record(event);

	if (!reply)
		return;
	watcher->finished = watcher->session && event->kind == SESSION_REMOVED;
	if (!watcher->queue) {
		send_reply(watcher, reply, watcher->finished);
		return;
	}
	push(watcher, (struct pending){reply, strlen(json_line(reply)), .last = watcher->finished});
	call_limit_backlog(watcher->call, watcher->queued_size);
}

static void send_missed_files(void *context, const struct file_batch *batch)
{
	struct watcher *watcher = context;
	const struct session *session =
		session_lookup(&watcher->call->service->sessions, watcher->queue->session);

	for (size_t i = 0; session && session->run && i < batch->records.count; i++) {
		struct json_object *reply = change_record("file", session);

		json_set(reply, "file", record_from_text(batch->records.items[i]));
		call_continue(watcher->call, reply);
	}
	if (batch->last)
		pop(watcher);
	call_ask_for_turn(watcher->call);
}

static void produce(void *context)
{
	struct watcher *watcher = context;

	while (watcher->queue && watcher->queue->reply) {
		struct json_object *reply = MOVE(watcher->queue->reply);
		bool last = watcher->queue->last;

		pop(watcher);
		send_reply(watcher, reply, last);
		if (last)
			return;
	}
	if (watcher->queue)
		file_listing_next(watcher->queue->listing);
}

static void queue_past(struct watcher *watcher, const struct session *session)
{
	struct json_object *parameters = watcher->call->request.parameters;
	struct file_query query = EVERY_FILE;

	push(watcher, (struct pending){.reply = change_record("state", session)});
	if (!json_get(parameters, "after", json_type_int))
		return;
	query.after = json_get_u64(parameters, "after");
	query.through = session->archive.last_sequence;
	push(watcher, (struct pending){.listing = file_listing_new(session, query,
								   send_missed_files, watcher),
				       .session = xstrdup(session->name)});
}

struct error *handle_watch(struct call *call)
{
	const char *name = json_get_text(call->request.parameters, "name");
	struct session_table *sessions = &call->service->sessions;
	struct session *only = NULL;

	if (!call->request.more || call->request.oneway)
		return error_hint(error_new(ERROR_INVALID_REQUEST, "Watch has many replies."),
				  "Send it with \"more\": true, and without \"oneway\".");
	if (name)
		TRY(session_find(sessions, name, &only));

	struct watcher *watcher = NEW(struct watcher);

	*watcher = (struct watcher){.observer.hear = hear, .call = call, .session = only};
	SESSIONS_EACH(session, sessions)
		if (session->run && (!only || session == only))
			queue_past(watcher, session);
	/* A first reply tells the client that nothing can pass unseen from now on. */
	if (!watcher->queue)
		call_continue(call, change_record("state", NULL));
	sessions_add_observer(sessions, &watcher->observer);
	call->produce = produce;
	call->cancel = watcher_destroy;
	call->context = watcher;
	call->endless = true;
	produce(watcher);
	return NULL;
}
