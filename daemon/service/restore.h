/* Takes up what earlier daemons left in the data directory. */
#pragma once

#include "daemon/service/service.h"

/*
 * Lists each session's files, repairs those that a crash left open, and has the runs that were cut
 * short resumed. It waits for the disk, so it comes before any client is served. `progress` is
 * called for each session, and now and then during a long one.
 */
struct error *service_restore(struct service *service, void (*progress)(const char *session))
	MUST_USE;
