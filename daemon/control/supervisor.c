#include "daemon/control/supervisor.h"

#include "common/base/log.h"
#include "daemon/control/watchdog.h"
#include "daemon/service/reload.h"
#include "daemon/session/state_machine.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define RESTORE_ALLOWANCE (60 * NS_PER_S) /* for one session */
#define STATUS_DELAY (100 * NS_PER_MS)	  /* changes that come together are reported once */

struct supervisor {
	struct observer observer; /* first, so that it leads back here */
	struct service *service;
	int signal_fd;
	struct event *signals, *status;
	struct watchdog *watchdog;
};

static sigset_t handled_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGHUP);
	return signals;
}

void supervisor_hold_signals(void)
{
	sigset_t signals = handled_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
	/* A client that has gone and a file at its size limit are errors like any other. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	/* If it came ignored, children would leave no exit status. */
	signal(SIGCHLD, SIG_DFL);
}

void supervisor_report_restoring(const char *session)
{
	sigset_t pending;

	/* Nothing is recording yet, and every step so far is as safe to cut short as a crash. */
	sigpending(&pending);
	if (sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT)) {
		log_info("Stopped while checking the files of '%s'.", session);
		_exit(EXIT_SUCCESS);
	}
	sd_notifyf(false, "STATUS=Checking the files of %s\nEXTEND_TIMEOUT_USEC=%llu", session,
		   RESTORE_ALLOWANCE / NS_PER_US);
}

static void report_status(const struct service *service, const char *first_lines)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};
	size_t counts[SESSION_STATE_COUNT];

	sessions_count_states(&service->sessions, counts);
	for (enum session_state state = 0; state < SESSION_STATE_COUNT; state++)
		if (counts[state])
			buffer_printf(&text, "%s%zu %s",
				      text.size ? ", " : "Sessions: ", counts[state],
				      session_state_name(state));
	sd_notifyf(false, "%sSTATUS=%s", first_lines,
		   text.size ? buffer_text(&text) : "No sessions");
}

void supervisor_report_ready(struct supervisor *supervisor)
{
	if (!supervisor->service->sessions.stopping)
		report_status(supervisor->service, "READY=1\n");
}

static void on_status_due(int fd, short what, void *context)
{
	const struct supervisor *supervisor = context;

	(void)fd, (void)what;
	report_status(supervisor->service, "");
}

static void hear(struct observer *observer, const struct session_event *event)
{
	if (event->kind == SESSION_STATE_CHANGED || event->kind == SESSION_REMOVED)
		timer_set_once(((struct supervisor *)observer)->status, STATUS_DELAY);
}

/* The reload has logged what there is to say. */
static void on_reloaded(void *context, struct json_object *changes, struct error *error)
{
	json_object_put(changes);
	error_free(error);
	supervisor_report_ready(context);
}

static void on_signal(int fd, short what, void *context)
{
	struct supervisor *supervisor = context;
	struct service *service = supervisor->service;
	struct signalfd_siginfo info;

	(void)what;
	if (read(fd, &info, sizeof(info)) != sizeof(info) || service->sessions.stopping)
		return;
	/* The terminal signals a private daemon's client too, which decides what follows. */
	if (service->setup.private && info.ssi_signo != SIGTERM)
		return;
	if (info.ssi_signo == SIGHUP) {
		sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" PRIu64,
			   (uint64_t)(clock_now(CLOCK_MONOTONIC) / NS_PER_US));
		service_reload(service, on_reloaded, supervisor);
	} else {
		sd_notify(false, "STOPPING=1\nSTATUS=Closing the files");
		sessions_shut_down(&service->sessions);
	}
}

struct error *supervisor_new(struct service *service, struct supervisor **ret)
{
	sigset_t signals = handled_signals();
	int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd < 0)
		return error_errno("Can't listen for signals");

	struct supervisor *supervisor = NEW(struct supervisor);

	supervisor->service = service;
	supervisor->signal_fd = fd;
	supervisor->signals =
		event_new(service->sessions.base, fd, EV_READ | EV_PERSIST, on_signal, supervisor);
	supervisor->status = evtimer_new(service->sessions.base, on_status_due, supervisor);
	supervisor->watchdog = watchdog_new(&service->sessions);
	event_add(supervisor->signals, NULL);
	supervisor->observer.hear = hear;
	sessions_add_observer(&service->sessions, &supervisor->observer);
	*ret = supervisor;
	return NULL;
}

void supervisor_destroy(struct supervisor *supervisor)
{
	sessions_remove_observer(&supervisor->service->sessions, &supervisor->observer);
	event_free(supervisor->signals);
	event_free(supervisor->status);
	watchdog_destroy(supervisor->watchdog);
	fd_close(&supervisor->signal_fd);
	free(supervisor);
}
