/* The state machine's driver in the daemon: real collectors, and jobs on the disk's thread. */
#pragma once

#include "daemon/session/driver.h"

extern const struct session_driver system_driver;
