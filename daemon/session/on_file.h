/*
 * Hands each closed file to the on-file program: at least once, in order within a session, and a
 * few sessions at a time. What still awaits it is one number in each session's saved state.
 */
#pragma once

#include "daemon/session/session.h"

struct on_file *on_file_new(struct service *service);
void on_file_destroy(struct on_file *on_file); /* takes NULL */

/* Starts whatever can start. Call it when there are new files or new settings. */
void on_file_advance(struct on_file *on_file);
/* Ends the programs that are running. The next daemon runs them again. */
void on_file_cancel(struct on_file *on_file);
bool on_file_is_idle(const struct on_file *on_file);

/* For a session that has been removed. */
void on_file_forget(struct session *session);
/* How many of the session's files await it. */
size_t on_file_backlog(const struct session *session);
