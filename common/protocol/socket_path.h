/* Where the daemon listens when nothing says otherwise. */
#pragma once

#include "common/base/error.h"

/* In place of a path, "fd:3" names a connection that the client has inherited. */
#define SOCKET_FD_PREFIX "fd:"

/* The system's socket, or with `user` the one of the user's own daemon. The caller frees it. */
struct error *socket_default_path(bool user, char **ret) MUST_USE;
