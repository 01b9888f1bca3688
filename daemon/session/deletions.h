/*
 * Notices files that others delete or move away, as operators and on-file programs do, so that
 * they are no longer listed or counted. Where inotify fails, the next start notices instead.
 */
#pragma once

#include "daemon/session/session.h"

/* NULL if they can't be noticed. */
struct deletions *deletions_new(struct service *service);
void deletions_destroy(struct deletions *deletions); /* takes NULL */

/* `dir_fd` is the session's directory, which is watched from now on. */
void deletions_watch(struct session *session, int dir_fd);
