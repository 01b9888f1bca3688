#include "client/commands/control.h"

static struct error *run(struct invocation *invocation)
{
	return control_run_named(invocation, "Rotate", print_file_reply);
}

const struct verb verb_rotate = {
	.name = "rotate",
	.operands = "NAME",
	.summary = "Close the current file and begin the next",
	.details = "It prints the closed file's path. Recording goes on throughout.\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
