/* Recognises the files that hold a runtime, once a session. */
#pragma once

#include "common/base/flat_map.h"
#include "daemon/runtimes/runtime.h"

/* Says why a runtime's frames are missing. It takes the error. */
struct problem_reporter {
	void (*report)(void *context, struct error *problem);
	void *context;
};

/* All zeros, but for the first two fields, is empty. */
struct builds {
	struct frame_reader *reader; /* may be NULL */
	struct problem_reporter reporter;
	struct runtime runtimes[RUNTIME_COUNT]; /* one that has no type has not been met */
	struct flat_map known;			/* by a hash of the build id */
	struct flat_map plain;			/* the same, for files without a runtime */
};

void builds_clear(struct builds *builds);

struct runtime *builds_runtime(struct builds *builds, enum runtime_id id);
/* Looks into a file that is new to the session. Its module's binding is its binary. */
void builds_examine(struct builds *builds, const struct module *module);
/* NULL unless the module holds a runtime whose frames can be read. */
struct runtime_build *builds_find(const struct builds *builds, const struct module *module);
