#include "daemon/session/retry.h"

#include "daemon/session/operation.h"

#define LONGEST_BACKOFF_SHIFT 8 /* a second, doubled this many times */
/* A run that has lasted this long starts with the shortest wait again. */
#define HEALTHY_AGE (600 * NS_PER_S)

/* Tasks that have gone never return, and their ids may come to mean others. */
static bool names_tasks(const struct session_options *options)
{
	return options->pids.count || options->tids.count;
}

static void on_due(int fd, short what, void *context)
{
	struct session *session = context;
	const struct configured_session *section =
		config_find_session(session->service->config, session->name);

	(void)fd, (void)what;
	if (!section || !session->configured || names_tasks(&section->options) || !session->run ||
	    session->run->state != SESSION_FAILED)
		return;
	/* A request that is under way may start or stop it, so that has the last word. */
	if (session->operations) {
		timer_set(session->retry.timer, NS_PER_S);
		return;
	}

	struct operation *operation = operation_new(OPERATION_START, NULL, NULL);

	session_options_clear(&operation->options);
	session_options_copy(&operation->options, &section->options);
	operation->from_config = operation->retry = true;
	operation_submit(session, operation);
}

void retry_later(struct session *session, const struct error *cause)
{
	if (!session->configured || cause->kind == ERROR_UNSUPPORTED)
		return;
	if (clock_now(CLOCK_REALTIME) > session_current_run(session)->started + HEALTHY_AGE)
		session->retry.attempts = 0;
	if (!session->retry.timer)
		session->retry.timer = evtimer_new(session->service->base, on_due, session);
	timer_set(session->retry.timer,
		  NS_PER_S << MIN(session->retry.attempts, LONGEST_BACKOFF_SHIFT));
	session->retry.attempts++;
}

void retry_cancel(struct session *session)
{
	if (session->retry.timer)
		evtimer_del(session->retry.timer);
}
