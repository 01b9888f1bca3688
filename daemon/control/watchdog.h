/*
 * Tells the service manager that the daemon is alive, for as long as none of its threads is stuck.
 * It also keeps a stuck thread from holding up a shutdown.
 */
#pragma once

#include "daemon/session/session.h"

struct watchdog *watchdog_new(struct session_table *sessions);
void watchdog_destroy(struct watchdog *watchdog);
