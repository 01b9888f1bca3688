#include "client/commands/control.h"

static struct error *run(struct invocation *invocation)
{
	return control_run_named(invocation, "Snapshot", print_file_reply);
}

const struct verb verb_snapshot = {
	.name = "snapshot",
	.operands = "NAME",
	.summary = "Save what a session in ring mode holds",
	.details = "It prints the new file's path. Recording goes on throughout.\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
