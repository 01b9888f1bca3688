/* Holding and releasing the files of a stretch of time. The state machine calls these. */
#pragma once

#include "daemon/session/operation.h"

/* For OPERATION_HOLD and OPERATION_RELEASE. The outcome gets the files that it covers. */
struct error *session_change_holds(struct session *session, struct operation *operation) MUST_USE;
/* Before a collector starts: a held file that was lost does not pass its hold on with its number.
 */
void session_drop_unused_holds(struct session *session);
