/*
 * Which jitdumps and perf maps describe a process's code at a given time. A forked child has its
 * own files, and its ancestors' as they stood at the fork. Each is read when it is first needed.
 */
#pragma once

#include "client/symbols/jit_file.h"
#include "client/symbols/search.h"

/* All zeros but for `search` is empty. */
struct jit_sources {
	struct search *search;
	struct jit_clock clock;
	struct flat_map files;	   /* by store key, else by module or pid */
	struct flat_map processes; /* by pid: the latest to have it */
};

struct jit_match {
	const struct jit_file *file;
	const struct code_version *version; /* NULL: nothing names the address */
	uint64_t time; /* that it was looked up for: the fork's, if the code is inherited */
	bool inherited;
};

void jit_sources_clear(struct jit_sources *sources);

/* These ignore a mapping, a FORK or a COMM that has no bearing on JIT code. */
void jit_sources_add_mapping(struct jit_sources *sources, const struct mmap_record *mmap,
			     const struct module *module, uint64_t time);
void jit_sources_add_task(struct jit_sources *sources, const struct perf_event_header *record,
			  uint64_t time);

/* Only a dump has the code's bytes. */
struct jit_match jit_sources_find(struct jit_sources *sources, const struct code_address *at,
				  bool dumps_only);
/* When the address is next given to other code, as far as is known; else UINT64_MAX. */
uint64_t jit_sources_next_change(struct jit_sources *sources, const struct code_address *at);

static inline uint64_t jit_time_of(const struct code_address *at)
{
	return at->time ?: UINT64_MAX - 1;
}
