/* The methods that every Varlink service has. */
#include "daemon/control/handlers.h"

#include "common/protocol/description.h"
#include "daemon/control/records.h"

struct error *handle_get_info(struct call *call)
{
	struct json_object *reply = record_with("vendor", json_text("tracerd"));
	struct json_object *interfaces = json_object_new_array();

	json_object_array_add(interfaces, json_text(VARLINK_INTERFACE));
	json_object_array_add(interfaces, json_text(PROTOCOL_INTERFACE));
	json_set_text(reply, "product", "tracerd");
	json_set_text(reply, "version", TRACERD_VERSION);
	json_set_text(reply, "url", "man:tracerd(8)");
	json_set(reply, "interfaces", interfaces);
	call_reply(call, reply);
	return NULL;
}

struct error *handle_get_interface_description(struct call *call)
{
	const char *interface = json_get_text(call->request.parameters, "interface");
	AUTO_FREE char *description = interface_describe(interface);

	if (description)
		call_reply(call, record_with("description", json_text(description)));
	else
		call_finish(call, varlink_error_reply(VARLINK_INTERFACE_NOT_FOUND, interface));
	return NULL;
}
