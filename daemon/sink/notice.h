/* What a recording's threads tell the main thread, and the totals that it may read at any time. */
#pragma once

#include "common/base/error.h"
#include "common/unwind/cut_reason.h"
#include "daemon/loop/heartbeat.h"
#include "daemon/storage/file_info.h"

#include <stdatomic.h>

/* Owned by the session, and only ever added to, so they span pauses and restarts. */
struct session_totals {
	_Atomic uint64_t samples, lost, lost_sideband, truncated;
	_Atomic uint64_t cut_reasons[CUT_REASON_COUNT]; /* `truncated`, by cause */
	_Atomic uint64_t aux_bytes, aux_lost, gaps;
	_Atomic uint64_t triggers, triggers_suppressed;
};

enum notice_kind {
	NOTICE_RUNNING, /* recording: at the start, after a resume, or once the unit has come */
	NOTICE_WAITING, /* for the unit: at the start, or since it has gone */
	NOTICE_PAUSED,
	NOTICE_WARNING, /* `error`, worth keeping in the session's status */
	NOTICE_LOSS,	/* a total of losses has grown; at most one a second */
	NOTICE_TRIGGER, /* `trigger` has fired */
	NOTICE_FILE,	/* `file` is closed and durable; or, with `error`, a request has failed */
	NOTICE_DISK_FAULT, /* `error`. The sink has closed what it could, and waits for a resume */
	NOTICE_ENDED,	   /* the last one. With `error`, the recording failed or never began */
};

struct notice {
	enum notice_kind kind;
	uint64_t request;   /* the number of the request that this answers, or 0 */
	const char *reason; /* NOTICE_ENDED: a static code such as "target-exited" */
	struct error *error;
	struct file_info *file;
	struct trigger_note *trigger;
};

/* One for each of a recording's threads. They are at rest once it has ended. */
struct session_heartbeats {
	struct heartbeat collector, sink, publisher;
};

struct notifier {
	/* Called from any thread. It takes what the notice points to, and never blocks. */
	void (*post)(void *context, struct notice notice);
	void *context;
	struct session_heartbeats *heartbeats;
};

static inline void notifier_post(const struct notifier *notifier, struct notice notice)
{
	notifier->post(notifier->context, notice);
}
