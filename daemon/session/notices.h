/* What the main thread does about the notices of a session's collector. */
#pragma once

#include "daemon/session/session.h"

/* Passes them through the mailbox. */
struct notifier session_notifier(struct session *session);

/* Shows a paused session as paused for the disk or by request, whichever holds now. */
void session_show_paused(struct session *session);
