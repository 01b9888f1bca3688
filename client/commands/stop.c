#include "client/commands/control.h"

static struct error *run(struct invocation *invocation)
{
	return control_run_named(invocation, "Stop", print_session_reply);
}

const struct verb verb_stop = {
	.name = "stop",
	.operands = "NAME",
	.summary = "End a session and keep its files",
	.details = "It returns once the last file is closed. Stopping twice is fine.\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
