/* The methods that are answered from memory, at once. */
#include "daemon/control/handlers.h"

#include "daemon/control/records.h"
#include "daemon/session/metrics.h"

struct error *handle_list(struct call *call)
{
	struct json_object *sessions = json_object_new_array();

	SESSIONS_EACH(session, call->service)
		if (session->run)
			json_object_array_add(sessions, session_record(session));
	call_reply(call, record_with("sessions", sessions));
	return NULL;
}

static struct json_object *list_descriptors(const struct session *session)
{
	struct json_object *records = json_object_new_array();
	struct descriptor_infos descriptors = {0};

	if (session->collector)
		collector_descriptors(session->collector, &descriptors);
	VECTOR_EACH(descriptor, &descriptors)
		json_object_array_add(records, descriptor_record(descriptor));
	VECTOR_CLEAR(&descriptors);
	return records;
}

struct error *handle_status(struct call *call)
{
	struct json_object *parameters = call->request.parameters;
	struct session *session;

	TRY(session_find(call->service, json_get_text(parameters, "name"), &session));

	struct json_object *reply = record_with("session", session_record(session));

	if (json_get_bool(parameters, "descriptors"))
		json_set(reply, "descriptors", list_descriptors(session));
	call_reply(call, reply);
	return NULL;
}

struct file_filter {
	uint64_t after;	       /* a sequence number */
	uint64_t since, until; /* wall clock */
};

static bool filter_takes(const struct file_filter *filter, const struct file_info *file)
{
	return file->sequence > filter->after && file->end >= filter->since &&
	       file->start <= filter->until;
}

static struct json_object *open_file_record(const struct session *session,
					    const struct file_filter *filter)
{
	struct file_info file;

	if (!session->collector || !collector_open_file(session->collector, &file))
		return NULL;

	/* It reaches to the present, whenever it was last written to. */
	struct file_info span = file;

	span.end = clock_now(CLOCK_REALTIME);

	struct json_object *record =
		filter_takes(filter, &span) ? file_record(session, &file) : NULL;

	file_info_clear(&file);
	return record;
}

struct error *handle_files(struct call *call)
{
	struct json_object *parameters = call->request.parameters;
	const struct file_filter filter = {
		.after = json_get_u64(parameters, "after"),
		.since = json_get_time(parameters, "since"),
		.until = json_get_text(parameters, "until") ? json_get_time(parameters, "until")
							    : UINT64_MAX,
	};
	struct session *session;

	TRY(session_find(call->service, json_get_text(parameters, "name"), &session));

	struct json_object *files = json_object_new_array(), *reply = record_with("files", files);

	VECTOR_EACH(file, &session->archive.files)
		if (filter_takes(&filter, *file))
			json_object_array_add(files, file_record(session, *file));
	json_set(reply, "open", open_file_record(session, &filter));
	call_reply(call, reply);
	return NULL;
}

struct error *handle_metrics(struct call *call)
{
	AUTO_FREE char *text = metrics_text(call->service);

	call_reply(call, record_with("text", json_text(text)));
	return NULL;
}
