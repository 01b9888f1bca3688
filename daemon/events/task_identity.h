/* What tells a session's target tasks from later ones with the same ids. */
#pragma once

#include "daemon/events/target.h"

struct task_identity {
	int32_t id;
	uint64_t ticks; /* from the boot until the task started */
};

/* All zeros is empty. */
struct task_identities {
	char *boot_id;
	uint64_t recorded_ticks; /* from the boot until the session started; 0 if unknown */
	VECTOR(struct task_identity) tasks;
};

void task_identities_clear(struct task_identities *identities);

/* Notes those of the options' pids and tids that exist. */
void task_identities_record(const struct host *host, const struct session_options *options,
			    struct task_identities *out);
/* Drops from the options each pid and tid that is gone or is another task's now. Gives how many. */
size_t task_identities_drop_reused_pids(const struct host *host,
					const struct task_identities *identities,
					struct session_options *options);
/* Has a resumed target follow the descendants that were born since the session started. */
void task_identities_follow_descendants(const struct task_identities *identities,
					struct target *target);

struct json_object *task_identities_to_json(const struct task_identities *identities);
void task_identities_from_json(struct json_object *object, struct task_identities *out);
