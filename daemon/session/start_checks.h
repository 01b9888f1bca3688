/* Whether a session may be started, and with which options. */
#pragma once

#include "daemon/session/operation.h"

/* Completes a client's options from the configuration, or from the session's earlier run. */
struct error *start_check(const struct session *session, struct operation *operation) MUST_USE;
