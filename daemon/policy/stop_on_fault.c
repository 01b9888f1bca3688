#include "daemon/policy/stop_on_fault.h"

#include "daemon/session/state_machine.h"

static void hear(struct policy *policy, const struct session_event *event)
{
	(void)policy;
	if (event->kind != SESSION_WRITE_FAILED)
		return;

	struct operation *stop = operation_new(OPERATION_STOP, ORIGIN_POLICY, NULL, NULL);

	stop->end_reason = END_DISK;
	session_submit(event->session, stop);
}

const struct policy_type stop_on_fault_policy = {
	.name = "stop on fault",
	.size = sizeof(struct policy),
	.hear = hear,
};
