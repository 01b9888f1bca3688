/* What the next daemon needs to know about a session and can't learn from its files. */
#pragma once

#include "daemon/session/session.h"

/* Has the session saved as it is now, in the background. Changes that pile up are saved as one. */
void saved_state_update(struct session *session);
/* Saves it if the last attempt failed or, for an active one's totals, is a while ago. */
void saved_state_refresh(struct session *session);
/* The result of the driver's `save`. Takes the error. */
void saved_state_on_written(struct session *session, struct error *error);

/* Gives a new session its run, and tells when it was saved. It waits for the disk. */
struct error *saved_state_load(struct session *session, uint64_t *ret_saved) MUST_USE;
