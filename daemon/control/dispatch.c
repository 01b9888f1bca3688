#include "daemon/control/dispatch.h"

#include "daemon/control/handlers.h"

static struct error *(*const handlers[METHOD_COUNT])(struct call *call) = {
	[METHOD_START] = handle_start,
	[METHOD_STOP] = handle_stop,
	[METHOD_PAUSE] = handle_pause,
	[METHOD_RESUME] = handle_resume,
	[METHOD_LIST] = handle_list,
	[METHOD_STATUS] = handle_status,
	[METHOD_ROTATE] = handle_switch_output,
	[METHOD_SNAPSHOT] = handle_switch_output,
	[METHOD_FILES] = handle_files,
	[METHOD_HOLD] = handle_hold,
	[METHOD_RELEASE] = handle_hold,
	[METHOD_REMOVE] = handle_remove,
	[METHOD_WATCH] = handle_watch,
	[METHOD_READ] = handle_read,
	[METHOD_REPORT] = handle_query,
	[METHOD_HISTORY] = handle_query,
	[METHOD_RELOAD] = handle_reload,
	[METHOD_METRICS] = handle_metrics,
	[METHOD_PROBE] = handle_probe,
	[METHOD_EVENTS] = handle_events,
	[METHOD_GET_INFO] = handle_get_info,
	[METHOD_GET_INTERFACE_DESCRIPTION] = handle_get_interface_description,
};

void dispatch(struct call *call, const char *message, size_t size)
{
	struct json_object *refusal = request_parse(message, size, &call->request);

	if (refusal) {
		call_finish(call, refusal);
		return;
	}

	struct error *error = handlers[call->request.method](call);

	if (error)
		call_fail(call, error);
}
