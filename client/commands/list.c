#include "client/commands/control.h"
#include "client/terminal/terminal.h"
#include "client/views/status/sessions.h"
#include "common/base/log.h"

static void print_reply(struct json_object *reply)
{
	struct json_object *sessions = json_get(reply, "sessions", json_type_array);

	if (!json_length(sessions)) {
		log_info("There are no sessions. 'tracectl start' begins one.");
		return;
	}
	terminal_page();
	sessions_print_list(sessions);
}

static struct error *run(struct invocation *invocation)
{
	return control_run(invocation, "List", NULL, print_reply);
}

const struct verb verb_list = {
	.name = "list",
	.summary = "Show every session",
	.run = run,
};
