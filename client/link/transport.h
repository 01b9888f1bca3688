/* The two ways to a daemon: its Unix socket, or ssh to a tracectl that is next to it. */
#pragma once

#include "client/link/address.h"
#include "common/base/error.h"

#include <sys/types.h>

/* Ignores address->host. */
struct error *socket_connect(const struct link_address *address, int *ret_fd) MUST_USE;

/* Runs `tracectl --json VERB` on the host. *ret_fd is a socket, and is its stdin and stdout. */
struct error *ssh_start(const struct link_address *address, const char *verb, int *ret_fd,
			pid_t *ret_pid) MUST_USE;
/* Waits for an ssh whose output has ended too soon, and says why it did. */
struct error *ssh_explain_end(pid_t pid, const char *host) ERROR_RESULT;
void ssh_stop(pid_t pid);
