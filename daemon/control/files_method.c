/* Files: one reply of any length, which is written only as fast as the client reads it. */
#include "daemon/control/handlers.h"

#include "daemon/control/file_listing.h"
#include "daemon/service/service.h"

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

static void write_batch(void *context, const struct file_batch *batch)
{
	struct files_reply *reply = context;
	struct call *call = reply->call;

	VECTOR_EACH(record, &batch->records) {
		call_write(call, reply->has_files ? "," : "");
		call_write(call, *record);
		reply->has_files = true;
	}
	call_ask_for_turn(call);
	if (!batch->last)
		return;
	call_write(call, "],\"open\":");
	call_write(call, batch->open ? json_line(batch->open) : "null");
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

struct error *handle_files(struct call *call)
{
	struct json_object *parameters = call->request.parameters;
	struct file_query query = read_query(parameters);
	struct session *session;

	TRY(session_find(&call->service->sessions, json_get_text(parameters, "name"), &session));

	struct files_reply *reply = NEW(struct files_reply);

	reply->call = call;
	reply->has_limit = query.limit != UINT64_MAX;
	reply->listing = file_listing_new(session, query, write_batch, reply);
	call->produce = produce;
	call->cancel = files_reply_destroy;
	call->context = reply;
	call_write(call, "{\"parameters\":{\"files\":[");
	produce(reply);
	return NULL;
}
