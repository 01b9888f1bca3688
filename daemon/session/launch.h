/*
 * Gets a collector going, for a new run or for one that is resumed. A start that fails leaves the
 * session as it was: unknown, ended, or recording with its earlier options.
 */
#pragma once

#include "daemon/session/operation.h"

struct error *launch_start(struct session *session, struct operation *operation) MUST_USE;
void launch_restore(struct session *session, struct operation *operation);
void launch_reopen(struct session *session, struct operation *operation);
/* Goes on with a start or a reopening, now that the earlier collector has ended. */
void launch_replacement(struct session *session);

/* The collector has begun: the launching run becomes the session's. */
void launch_commit(struct session *session);
/* It could not begin. Takes the error. The session may be gone afterwards. */
void launch_fail(struct session *session, struct error *error);
