/*
 * Starts a configured session again after it has failed. What it lacked, such as a cgroup, a
 * program or a free PMU, often comes later, and nobody is there to notice.
 */
#pragma once

#include "daemon/session/session.h"

/* Call it as the current run fails. Each wait is longer than the one before. */
void retry_later(struct session *session, const struct error *cause);
void retry_cancel(struct session *session);
