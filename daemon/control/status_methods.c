/* The methods that are answered from memory, at once. */
#include "daemon/control/handlers.h"

#include "daemon/control/records.h"
#include "daemon/policy/metrics.h"
#include "daemon/service/service.h"

struct error *handle_list(struct call *call)
{
	struct json_object *sessions = json_object_new_array();

	SESSIONS_EACH(session, &call->service->sessions)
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

	TRY(session_find(&call->service->sessions, json_get_text(parameters, "name"), &session));

	struct json_object *reply = record_with("session", session_record(session));

	if (json_get_bool(parameters, "descriptors"))
		json_set(reply, "descriptors", list_descriptors(session));
	call_reply(call, reply);
	return NULL;
}

struct error *handle_metrics(struct call *call)
{
	AUTO_FREE char *text = metrics_text(&call->service->sessions, &call->service->policies);

	call_reply(call, record_with("text", json_text(text)));
	return NULL;
}
