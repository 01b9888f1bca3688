/*
 * The life of a session. Nothing else changes its phase or commands its collector.
 *
 *   IDLE       start, restore -> PREPARING        remove -> REMOVING
 *   PREPARING  prepared -> STARTING               its targets are gone, or shutdown -> IDLE
 *   STARTING   the collector's first notice -> ACTIVE
 *   ACTIVE     pause, resume and switch output stay here, as hold and release do anywhere
 *              stop, reopen, a start with other options, shutdown -> STOPPING
 *              the collector ends by itself -> IDLE
 *   STOPPING   the collector ends -> IDLE, or for a start or a reopening -> PREPARING
 *   REMOVING   removed -> IDLE
 *
 * A start that fails while PREPARING or STARTING leaves the session as it was: unknown (by way of
 * REMOVING), ended, or recording with its earlier options (by way of PREPARING).
 *
 * Operations are taken one at a time, in the order they came, so each begins in IDLE or ACTIVE.
 * Each is answered once its effect is saved. A session with no run and no operation is destroyed,
 * which any of these calls may do.
 */
#pragma once

#include "daemon/session/driver.h"
#include "daemon/session/operation.h"

/* Takes the operation. Its `done` is called once, perhaps before this returns. */
void session_submit(struct session *session, struct operation *operation);
/* Ends every run, in such a way that the next daemon resumes it, and refuses all operations. */
void sessions_shut_down(struct session_table *table);

/* The driver's results. Each takes the error, and borrows the rest. */
void session_on_prepared(struct session *session, struct preparation *preparation,
			 struct error *error);
/* For NOTICE_ENDED, the collector has been freed already. */
void session_on_notice(struct session *session, const struct notice *notice, struct error *error);
void session_on_removed(struct session *session, struct error *error);
void session_on_saved(struct session *session, struct error *error);
