#include "client/commands/control.h"
#include "client/views/status/sessions.h"

#include <stdio.h>

static const struct verb_option options[] = {
	{"after", 0, "N", "Begin with the session's files that have a higher sequence number"},
	{0},
};

static struct error *run(struct invocation *invocation)
{
	AUTO(link_close) struct link *link = NULL;
	bool named = invocation->operands.count, replay = invocation_has(invocation, "after");
	uint64_t after = 0;

	TRY(invocation_number(invocation, "after", 0, INT64_MAX, &after));
	if (replay && !named)
		return error_new(ERROR_USAGE, "--after needs a session's name.");
	TRY(link_open(&invocation->address, &link));

	struct json_object *parameters =
		named ? link_parameters(invocation->operands.items[0]) : NULL;

	if (replay)
		json_set_u64(parameters, "after", after);
	TRY(link_subscribe(link, "Watch", parameters));
	while (link_is_streaming(link)) {
		AUTO(json_object_put) struct json_object *change = NULL;

		TRY(link_receive(link, 0, &change));
		control_print(invocation, change, session_print_change);
		if (fflush(stdout) != 0)
			return error_errno("Can't write the output");
	}
	return NULL;
}

const struct verb verb_watch = {
	.name = "watch",
	.operands = "[NAME]",
	.summary = "Print state changes, files, triggers and losses as they happen",
	.details = "With a name, it ends when that session is removed.\n",
	.options = {options},
	.operands_max = 1,
	.run = run,
};
