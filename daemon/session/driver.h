/*
 * All that the state machine asks of the disk and of the kernel. No call waits: each result comes
 * back later, through the function of state_machine.h that is named here.
 */
#pragma once

#include "daemon/session/session.h"
#include "daemon/storage/recovery.h"

/* What had to be asked of the disk and of /proc before a collector could start. */
struct preparation {
	int dir_fd;
	uint64_t free_space;
	struct recovery recovery;
	struct session_options options;	   /* as the collector gets them */
	struct task_identities identities; /* of a new run */
	size_t reused_pids; /* of a resumed run: targets that are no longer the same tasks */
};

struct session_driver {
	/* For the launching run; session_on_prepared. */
	void (*prepare)(struct session *session);
	/* These are the calls of collector.h, and the notices go to session_on_notice. */
	struct error *(*start)(struct session *session, struct preparation *preparation,
			       bool awaits_disk);
	void (*pause)(struct session *session, bool for_disk, uint64_t request);
	void (*resume)(struct session *session, uint64_t request);
	void (*switch_output)(struct session *session, enum file_reason reason, uint64_t request);
	void (*stop)(struct session *session, enum file_reason reason);
	/* Its directory and its saved state, or else just an empty directory; session_on_removed.
	 */
	void (*remove)(struct session *session, bool with_files);
	/* Takes the text; session_on_saved. */
	void (*save)(struct session *session, char *text);
};
