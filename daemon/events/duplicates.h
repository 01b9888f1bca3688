/*
 * A thread that is born while its process is being attached may inherit an event and get one of
 * its own as well, and hands both on. Each then delivers every record. This keeps, for each
 * thread, event and CPU, whichever of them speaks first.
 */
#pragma once

#include "common/base/flat_map.h"

#include <stdbool.h>

/* All zeros is empty. */
struct duplicates {
	struct flat_map threads; /* by tid: a flat_map from event and CPU to the kernel's id */
};

void duplicates_clear(struct duplicates *duplicates);

bool duplicates_admit(struct duplicates *duplicates, int32_t tid, uint32_t event, int32_t cpu,
		      uint64_t id);
/* When a thread ends or begins, since its id may be used again. */
void duplicates_forget(struct duplicates *duplicates, int32_t tid);
