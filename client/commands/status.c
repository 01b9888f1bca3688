#include "client/commands/control.h"
#include "client/terminal/terminal.h"
#include "client/views/status/sessions.h"

#include <stdio.h>

static const struct verb_option options[] = {
	{"descriptors", 0, NULL, "Also list the perf descriptors, and which buffer each writes to"},
	{0},
};

static void print_reply(struct json_object *reply)
{
	struct json_object *descriptors = json_get(reply, "descriptors", json_type_array);

	if (descriptors)
		terminal_page();
	session_print_status(json_get(reply, "session", json_type_object));
	if (json_length(descriptors)) {
		putchar('\n');
		session_print_descriptors(descriptors);
	}
}

static struct error *run(struct invocation *invocation)
{
	struct json_object *parameters = link_parameters(invocation->operands.items[0]);

	json_set_bool(parameters, "descriptors", invocation_has(invocation, "descriptors"));
	return control_run(invocation, "Status", parameters, print_reply);
}

const struct verb verb_status = {
	.name = "status",
	.operands = "NAME",
	.summary = "Show one session's state, options and totals",
	.options = {options},
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
