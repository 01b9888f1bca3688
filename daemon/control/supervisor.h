/* What the daemon and its service manager tell each other: signals, readiness, status, watchdog. */
#pragma once

#include "daemon/service/service.h"

struct supervisor;

/* Call it before any thread starts, so that the signals wait for the event loop. */
void supervisor_hold_signals(void);
/* Asks for more time to start, or exits if the daemon has been told to stop. */
void supervisor_report_restoring(const char *session);

/* SIGTERM and SIGINT stop the service, and SIGHUP reloads it. */
struct error *supervisor_new(struct service *service, struct supervisor **ret) MUST_USE;
void supervisor_destroy(struct supervisor *supervisor);
DEFINE_CLEANUP(struct supervisor, supervisor_destroy)

void supervisor_report_ready(struct supervisor *supervisor);
