#include "client/commands/control.h"

#include <stdio.h>

static void print_reply(struct json_object *reply)
{
	fputs(json_get_text(reply, "text") ?: "", stdout);
}

static struct error *run(struct invocation *invocation)
{
	return control_run(invocation, "Metrics", NULL, print_reply);
}

const struct verb verb_metrics = {
	.name = "metrics",
	.summary = "Print the daemon's counters in Prometheus's text format",
	.run = run,
};
