/* Who may use the socket: root, the daemon's own user, and the members of one group. */
#pragma once

#include "daemon/storage/storage.h"

/* Judges the credentials that the peer had when it connected. */
struct error *peer_check(int fd, const struct access_group *group) MUST_USE;
