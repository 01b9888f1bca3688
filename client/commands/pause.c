#include "client/commands/control.h"

static struct error *run(struct invocation *invocation)
{
	return control_run_named(invocation, "Pause", print_session_reply);
}

const struct verb verb_pause = {
	.name = "pause",
	.operands = "NAME",
	.summary = "Stop recording for a while",
	.details = "The session keeps its events and buffers until 'resume' or 'stop'.\n",
	.operands_min = 1,
	.operands_max = 1,
	.run = run,
};
