#include "client/commands/control.h"

static struct error *run(struct invocation *invocation)
{
	return control_run_named(invocation, "Remove", NULL);
}

const struct verb verb_remove = {
	.name = "remove",
	.operands = "NAME",
	.summary = "Delete an ended session and its files",
	.details =
		"A session can't be removed while it is in the configuration or has held files.\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
