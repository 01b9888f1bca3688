/*
 * Files, Hold and Release: one reply of any length, which is written only as fast as the client
 * reads it.
 */
#include "daemon/control/handlers.h"

#include "daemon/control/file_listing.h"
#include "daemon/service/service.h"
#include "daemon/session/state_machine.h"

struct files_reply {
	struct call *call;
	struct file_listing *listing;
	bool has_limit;
	bool has_files; /* one has been written */
};

static void files_reply_destroy(void *context)
{
	struct files_reply *reply = context;

	file_listing_destroy(reply->listing);
	free(reply);
}

static void finish(struct files_reply *reply)
{
	struct call *call = reply->call;

	files_reply_destroy(reply);
	call_finish_text(call, "}}");
}

static void write_file(struct files_reply *reply, const char *record)
{
	call_write(reply->call, reply->has_files ? "," : "");
	call_write(reply->call, record);
	reply->has_files = true;
}

static void write_batch(void *context, const struct file_batch *batch)
{
	struct files_reply *reply = context;
	struct call *call = reply->call;

	VECTOR_EACH(record, &batch->records)
		write_file(reply, *record);
	call_ask_for_turn(call);
	if (!batch->last)
		return;
	if (call->request.method == METHOD_FILES) {
		call_write(call, "],\"open\":");
		call_write(call, batch->open ? json_line(batch->open) : "null");
	} else {
		if (batch->open)
			write_file(reply, json_line(batch->open));
		call_write(call, "]");
	}
	if (reply->has_limit)
		call_write(call, batch->truncated ? ",\"truncated\":true" : ",\"truncated\":false");
	finish(reply);
}

static void produce(void *context)
{
	struct files_reply *reply = context;

	if (call_is_heard(reply->call))
		file_listing_next(reply->listing);
	else
		finish(reply);
}

static struct file_query read_query(struct json_object *parameters)
{
	struct file_query query = EVERY_FILE;

	query.after = json_get_u64(parameters, "after");
	query.since = json_get_time(parameters, "since");
	if (json_get_text(parameters, "until"))
		query.until = json_get_time(parameters, "until");
	if (json_get(parameters, "limit", json_type_int))
		query.limit = json_get_u64(parameters, "limit");
	if (json_get(parameters, "binaries", json_type_boolean))
		query.binaries = json_get_bool(parameters, "binaries");
	return query;
}

/* `outcome` is that of a Hold or a Release, or NULL. */
static void begin_reply(struct call *call, const struct session *session,
			const struct outcome *outcome)
{
	struct file_query query = read_query(call->request.parameters);
	struct files_reply *reply = NEW(struct files_reply);

	reply->call = call;
	reply->has_limit = query.limit != UINT64_MAX;
	reply->listing = file_listing_new(session, query, write_batch, reply);
	if (outcome)
		file_listing_fix(reply->listing, &outcome->files, outcome->file);
	call->produce = produce;
	call->cancel = files_reply_destroy;
	call->context = reply;
	call_write(call, "{\"parameters\":{\"files\":[");
	produce(reply);
}

static struct error *find_session(const struct call *call, struct session **ret)
{
	return session_find(&call->service->sessions,
			    json_get_text(call->request.parameters, "name"), ret);
}

struct error *handle_files(struct call *call)
{
	struct session *session;

	TRY(find_session(call, &session));
	begin_reply(call, session, NULL);
	return NULL;
}

static void on_holds_changed(void *context, const struct session *session,
			     const struct outcome *outcome)
{
	struct call *call = context;

	if (outcome->error)
		call_fail(call, error_copy(outcome->error));
	else if (session->saving.failed && call->request.method == METHOD_HOLD)
		call_fail(call, error_hint(error_new(ERROR_FAILED,
						     "The files are held, but that can't be saved, "
						     "so a restart would release them."),
					   "'tracectl status %s' names the cause. Mend it, and "
					   "hold them again.",
					   session->name));
	else
		begin_reply(call, session, outcome);
}

struct error *handle_hold(struct call *call)
{
	struct file_query query = read_query(call->request.parameters);
	const char *note = json_get_text(call->request.parameters, "note");
	struct session *session;

	if (note && strlen(note) > HOLD_NOTE_MAX)
		return error_new(ERROR_INVALID_REQUEST, "The note has %zu bytes, and may have %d.",
				 strlen(note), HOLD_NOTE_MAX);
	if (query.since > query.until)
		return error_new(ERROR_INVALID_REQUEST, "The time range ends before it begins.");
	TRY(find_session(call, &session));

	struct operation *operation = operation_new(
		call->request.method == METHOD_HOLD ? OPERATION_HOLD : OPERATION_RELEASE,
		ORIGIN_CLIENT, on_holds_changed, call);

	operation->since = query.since;
	operation->until = query.until;
	operation->note = xstrdup(note);
	session_submit(session, operation);
	return NULL;
}
