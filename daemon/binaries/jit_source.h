/*
 * A process's jitdump or perf-PID.map, and its copy in the store, to which only what is new is
 * added (see common/binaries/jit.h). It holds descriptors, so it outlives the process and its
 * mount namespace.
 */
#pragma once

#include "common/binaries/store.h"
#include "common/perfdata/record.h"

struct jit_source;

/*
 * `mmap` is the mapping of the dump, or of any JIT code. Unless it may `hold` descriptors, it
 * works only while the process is there.
 */
struct jit_source *jit_source_new(bool is_dump, const struct mmap_record *mmap, uint64_t wall_time,
				  bool hold);
void jit_source_free(struct jit_source *source);
DEFINE_CLEANUP(struct jit_source, jit_source_free)

/* Any thread may call these three. */
struct build_id jit_source_id(const struct jit_source *source);
size_t jit_source_descriptors(const struct jit_source *source); /* the most that it holds */
/* Of two sources for one pid: whether the process is still the same, as far as can be told. */
bool jit_source_continues(const struct jit_source *old, const struct jit_source *latest);

/* Brings the copy up to date. One thread calls it. */
struct error *jit_source_follow(struct jit_source *source, struct store *store, bool durable)
	MUST_USE;
