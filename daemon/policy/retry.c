#include "daemon/policy/retry.h"

#include "daemon/session/state_machine.h"

#define LONGEST_BACKOFF_SHIFT 8 /* a second, doubled this many times */
/* A run that has lasted this long starts with the shortest wait again. */
#define HEALTHY_AGE (600 * NS_PER_S)

struct retry_state {
	struct session *session;
	struct event *timer; /* NULL until the session first fails */
	unsigned attempts;
};

/* Tasks that have gone never return, and their ids may come to mean others. */
static bool names_tasks(const struct session_options *options)
{
	return options->pids.count || options->tids.count;
}

static void on_due(int fd, short what, void *context)
{
	const struct retry_state *state = context;
	struct session *session = state->session;
	const struct configured_session *section =
		config_find_session(session->table->config, session->name);

	(void)fd, (void)what;
	if (!section || !session->configured || names_tasks(&section->options) || !session->run ||
	    session->run->state != SESSION_FAILED)
		return;
	/* A request that is under way may start or stop it, so that has the last word. */
	if (session->operations) {
		timer_set(state->timer, NS_PER_S);
		return;
	}

	struct operation *start = operation_new(OPERATION_START, ORIGIN_POLICY, NULL, NULL);

	operation_set_options(start, &section->options);
	session_submit(session, start);
}

/* Each wait is longer than the one before. */
static void retry_later(struct retry_state *state, struct session *session,
			const struct error *cause)
{
	if (!session->configured || cause->kind == ERROR_UNSUPPORTED)
		return;
	if (clock_now(CLOCK_REALTIME) > session_current_run(session)->started + HEALTHY_AGE)
		state->attempts = 0;
	state->session = session;
	if (!state->timer)
		state->timer = evtimer_new(session->table->base, on_due, state);
	timer_set(state->timer, NS_PER_S << MIN(state->attempts, LONGEST_BACKOFF_SHIFT));
	state->attempts++;
}

static void cancel(void *context)
{
	struct retry_state *state = context;

	if (state->timer)
		event_free(MOVE(state->timer));
}

static void hear(struct policy *policy, const struct session_event *event)
{
	if (event->kind == SESSION_FAILED_UNATTENDED)
		retry_later(policy_session_state(policy, event->session), event->session,
			    event->error);
	else if (event->kind == SESSION_STOP_REQUESTED)
		cancel(policy_session_state(policy, event->session));
}

const struct policy_type retry_policy = {
	.name = "retry",
	.size = sizeof(struct policy),
	.session_state_size = sizeof(struct retry_state),
	.clear_session_state = cancel,
	.hear = hear,
};
