/* Tells the idle loop from interrupts by address, as tracectl does by name; see kernel_role.h. */
#pragma once

#include "common/base/memory.h"
#include "common/perfdata/record.h"

/* It lasts until the next one. */
struct role_range {
	uint64_t start;
	unsigned roles;
};

/* All zeros is empty. */
struct idle_map {
	VECTOR(struct role_range) ranges;
	bool filled;
};

void idle_map_clear(struct idle_map *map);
/* From the text of kallsyms, which it takes apart. */
void idle_map_fill(struct idle_map *map, char *kallsyms);
/* For a sample of pid 0. A map that has not been filled reads the running kernel's names first. */
bool idle_map_is_idle(struct idle_map *map, const struct sample *sample);
