/* A tracerd that serves this process alone, and ends with it. */
#pragma once

#include "client/link/link.h"

#include <sys/types.h>

/* Returns without waiting for it to be ready. `binaries` is its store; NULL keeps one in `data`. */
struct error *private_daemon_start(const char *data, const char *binaries, pid_t *ret_pid,
				   struct link **ret_link) MUST_USE;
/* Returns once it has closed its files. Does nothing for a pid of 0, which it leaves behind. */
void private_daemon_stop(pid_t *pid);
