/* A recording's samples, added up by stack. Its size follows the number of distinct stacks. */
#pragma once

#include "client/recording/recording.h"

/* What keeps two stacks apart, beyond the functions in them. Each key costs memory. */
enum profile_key {
	PROFILE_INLINED = 1 << 0,   /* the functions that were inlined at each frame */
	PROFILE_ADDRESSES = 1 << 1, /* without it, a frame is any location with the same names */
	PROFILE_COMM = 1 << 2,
	PROFILE_PID = 1 << 3,
	PROFILE_TID = 1 << 4,
	PROFILE_CPU = 1 << 5,
	PROFILE_EVENT = 1 << 6,
	PROFILE_LEAF_ONLY = 1 << 7, /* leaves the callers out */
};

/* A field whose key was not asked for is NULL or -1. */
struct profile_stack {
	uint64_t samples, period;
	const char *comm; /* one pointer for each distinct name */
	const struct recorded_event *event;
	int32_t pid, tid, cpu;
	bool truncated;
	size_t depth;
	const struct location *frames[]; /* leaf first; symbols_frames gives what was inlined */
};

struct profile {
	VECTOR(struct profile_stack *) stacks; /* in order of first appearance */
	uint64_t samples, period;
};

/* An empty one, for a caller who adds stacks from malloc. */
struct profile *profile_new(void);
/* Reads all of the recording, which must outlive the profile. `keys` are enum profile_key bits. */
struct error *profile_build(struct recording *recording, unsigned keys, struct profile **ret)
	MUST_USE;
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_free)
