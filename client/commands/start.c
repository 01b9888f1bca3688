#include "client/commands/control.h"
#include "client/views/status/sessions.h"
#include "common/base/log.h"

static const struct verb_option options[] = {
	{"ensure", 0, NULL,
	 "If it is running: do nothing if the options are equal, else restart it"},
	{0},
};

static void print_reply(struct json_object *reply)
{
	if (!json_get_bool(reply, "changed"))
		log_info("It already has these options.");
	print_session_reply(reply);
}

static struct error *run(struct invocation *invocation)
{
	const char *name = invocation->operands.items[0];
	AUTO(json_object_put) struct json_object *reply = NULL;

	TRY(as_usage_error(session_name_check(name)));
	/* With no options at all, the daemon may know the session from its configuration. */
	if (invocation->session.given)
		TRY(as_usage_error(session_options_check(&invocation->session)));

	struct json_object *parameters = session_options_given_json(&invocation->session);

	json_set_text(parameters, "name", name);
	if (invocation_has(invocation, "ensure"))
		json_set_bool(parameters, "ensure", true);

	struct error *error = control_call(invocation, "Start", parameters, &reply);

	if (error && error->kind == ERROR_INVALID_OPTION && !invocation->session.given)
		return as_usage_error(error);
	TRY(error);
	session_print_warnings(json_get(reply, "session", json_type_object));
	control_print(invocation, reply, print_reply);
	return NULL;
}

const struct verb verb_start = {
	.name = "start",
	.operands = "NAME",
	.summary = "Begin a session in the daemon",
	.details = "A target is required. 'none' turns a limit off. Examples:\n"
		   "  tracectl start web --unit nginx.service --keep-size 2G\n"
		   "  tracectl start slow -p 4242 --mode ring --trigger 'slow:handle>5ms'\n",
	.options = {options},
	.operands_min = 1,
	.operands_max = 1,
	.takes_session_options = true,
	.run = run,
};
