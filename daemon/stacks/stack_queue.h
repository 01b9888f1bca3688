/* The pieces that the stack reader has sent, until their samples have been unwound. */
#pragma once

#include "common/base/flat_map.h"
#include "common/base/memory.h"
#include "common/perfdata/record.h"
#include "common/unwind/stack_extras.h"
#include "daemon/stacks/stack_pieces.h"

/* Pieces are this much out of order at most, in nanoseconds. */
#define STACK_QUEUE_DISORDER 2000000

/* Pieces in the order in which they came. */
struct piece_list {
	VECTOR(struct stack_piece_header *) pieces;
	size_t first; /* those before it have been dropped */
};

/* All zeros is empty. */
struct stack_queue {
	struct piece_list pages;
	VECTOR(struct piece_list) samples; /* by CPU */
	struct flat_map by_checksum;	   /* the latest page with each */
	uint64_t newest;
	uint64_t clock_cost; /* nanoseconds to read the clock once; may be left 0 */
};

/* What was sent for one sample. All zeros is empty, and it can be used again and again. */
struct found_pieces {
	VECTOR(struct stack_window) windows;
	struct stack_extras extras;
};

void stack_queue_clear(struct stack_queue *queue);

void stack_queue_add(struct stack_queue *queue, const void *piece, size_t size);
/* Drops what no sample from this time on can need. */
void stack_queue_expire(struct stack_queue *queue, uint64_t time);
/*
 * NULL if nothing was sent for the sample. The result is within `found`, and is valid until the
 * queue expires a time later than the sample's.
 */
const struct stack_extras *stack_queue_find(const struct stack_queue *queue,
					    const struct record_origin *origin, uint64_t sp,
					    struct found_pieces *found);
