/* What each address held at each time, for code that comes and goes. All zeros is empty. */
#pragma once

#include "common/base/flat_map.h"
#include "common/base/memory.h"

#define CODE_HISTORY_LEVELS 8

struct code_version {
	uint64_t start, end;
	uint64_t time;
	const void *code; /* the owner's; NULL: the range was vacated */
	uint64_t stamp;	  /* the owner's, who may change `time` as long as that keeps the order */
};

/* Addresses and times within which one version is what is there. */
struct code_validity {
	uint64_t start, end;
	uint64_t from, until;
};

struct code_history {
	VECTOR(struct code_version) versions; /* in time order */
	/* Each version is listed in the one or two cells that it touches, on the level of its size.
	 */
	struct flat_map cells[CODE_HISTORY_LEVELS];
};

/* It hides what it overlaps. A time before the previous version's is taken as equal to it. */
void code_history_add(struct code_history *history, struct code_version version);
void code_history_clear(struct code_history *history);

/*
 * The version at the address at that time. With none yet, the first to come: a runtime may
 * describe code only after it has begun to run. Valid until the next addition; NULL if vacant.
 */
const struct code_version *code_history_find(const struct code_history *history, uint64_t address,
					     uint64_t time);
/* The time of the next version at the address, or UINT64_MAX. */
uint64_t code_history_next_change(const struct code_history *history, uint64_t address,
				  uint64_t time);
/* For a result of code_history_find with the same address and time. */
struct code_validity code_history_validity(const struct code_history *history,
					   const struct code_version *version, uint64_t address,
					   uint64_t time);
