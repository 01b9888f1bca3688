/* What tells a session's target tasks from later ones with the same ids. */
#pragma once

#include "daemon/source/target.h"

struct birth {
	int32_t id;
	uint64_t ticks; /* from the boot until the task started */
};

/* All zeros is empty. */
struct births {
	char *boot_id;
	uint64_t recorded_ticks; /* from the boot until the session started; 0 if unknown */
	VECTOR(struct birth) tasks;
};

void births_clear(struct births *births);

/* Notes those of the options' pids and tids that exist. */
void births_record(const struct host *host, const struct session_options *options,
		   struct births *out);
/* Drops from the options each pid and tid that is gone or is another task's now. Gives how many. */
size_t births_drop_strangers(const struct host *host, const struct births *births,
			     struct session_options *options);
/* Has a resumed target follow the descendants that were born since the session started. */
void births_follow_descendants(const struct births *births, struct target *target);

struct json_object *births_to_json(const struct births *births);
void births_from_json(struct json_object *object, struct births *out);
