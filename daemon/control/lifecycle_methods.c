/* The methods that change a session. Each becomes an operation in the session's queue. */
#include "daemon/control/handlers.h"

#include "daemon/control/records.h"
#include "daemon/service/reload.h"
#include "daemon/session/state_machine.h"

static struct json_object *reply_for(enum method_id method, const struct session *session,
				     const struct outcome *outcome)
{
	if (method == METHOD_REMOVE)
		return json_object_new_object();
	if (outcome->file)
		return record_with("file", session_file_record(session, outcome->file, true));

	struct json_object *reply = record_with("session", session_record(session));

	if (method == METHOD_START)
		json_set_bool(reply, "changed", outcome->changed);
	return reply;
}

static void on_done(void *context, const struct session *session, const struct outcome *outcome)
{
	struct call *call = context;

	if (!outcome->error && json_get_bool(call->request.parameters, "transient"))
		call_own_session(call, session->name);
	if (outcome->error)
		call_fail(call, error_copy(outcome->error));
	else
		call_reply(call, reply_for(call->request.method, session, outcome));
}

struct error *handle_start(struct call *call)
{
	static const char *const not_options[] = {"name", "ensure", "transient", NULL};
	struct json_object *parameters = call->request.parameters;
	const char *name = json_get_text(parameters, "name");
	AUTO(operation_destroy)
	struct operation *operation = operation_new(OPERATION_START, ORIGIN_CLIENT, on_done, call);

	TRY(session_name_check(name));
	TRY(session_options_from_json(&operation->options, parameters, not_options));
	operation->ensure = json_get_bool(parameters, "ensure");
	operation->transient = json_get_bool(parameters, "transient");
	session_submit(session_obtain(&call->service->sessions, name), MOVE(operation));
	return NULL;
}

static struct error *submit(struct call *call, enum operation_kind kind)
{
	const char *name = json_get_text(call->request.parameters, "name");
	/* One that is only just starting counts: the operation waits for the start's outcome. */
	struct session *session = session_lookup(&call->service->sessions, name);

	if (!session)
		return session_find(&call->service->sessions, name, &session);
	session_submit(session, operation_new(kind, ORIGIN_CLIENT, on_done, call));
	return NULL;
}

struct error *handle_stop(struct call *call)
{
	return submit(call, OPERATION_STOP);
}

struct error *handle_pause(struct call *call)
{
	return submit(call, OPERATION_PAUSE);
}

struct error *handle_resume(struct call *call)
{
	return submit(call, OPERATION_RESUME);
}

struct error *handle_switch_output(struct call *call)
{
	return submit(call, OPERATION_SWITCH_OUTPUT);
}

struct error *handle_remove(struct call *call)
{
	return submit(call, OPERATION_REMOVE);
}

static void on_reloaded(void *context, struct json_object *changes, struct error *error)
{
	if (error)
		call_fail(context, error);
	else
		call_reply(context, changes);
}

struct error *handle_reload(struct call *call)
{
	if (call->service->sessions.stopping)
		return error_shutting_down();
	service_reload(call->service, on_reloaded, call);
	return NULL;
}
