/* PSB to PSBEND: a place in a trace where decoding can begin, and the state that it gives. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PSB_SIZE 16

struct sync_point {
	size_t start, end; /* offsets of its first byte, and past its last */
	bool complete;	   /* false: the bytes end within it */
	bool tracing;	   /* it has an address */
	uint64_t address;  /* of the next instruction to run */
	uint64_t counter;  /* the TSC; 0 when it has none */
};

/* The first that starts at `from` or later. */
bool sync_point_find(const void *bytes, size_t size, size_t from, struct sync_point *ret);
