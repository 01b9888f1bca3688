/* Which of a session's files are held, as runs of sequence numbers. */
#pragma once

#include "common/base/json.h"

/* Together these keep a saved state within its limit. */
#define HOLDS_MAX 2000
#define HOLD_NOTE_MAX 1000 /* bytes */

struct hold {
	uint64_t first, last; /* inclusive */
	char *note;	      /* may be NULL */
};

/* In order, and none overlaps another. All zeros is empty. */
struct holds {
	struct hold *items;
	size_t count, capacity;
};

void holds_clear(struct holds *holds);
void holds_copy(struct holds *to, const struct holds *from);

/* NULL if the file is not held. It is valid until the next change. */
const struct hold *holds_find(const struct holds *holds, uint64_t sequence);
/* Without a note, files that are held already keep theirs. An empty one takes theirs away. */
void holds_add(struct holds *holds, uint64_t first, uint64_t last, const char *note);
void holds_remove(struct holds *holds, uint64_t first, uint64_t last);

struct json_object *holds_to_json(const struct holds *holds);
/* Takes NULL. */
void holds_from_json(struct json_object *array, struct holds *out);
