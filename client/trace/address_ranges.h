/* The code that an address filter lets into a trace. */
#pragma once

#include "common/base/memory.h"
#include "common/tasks/address_space.h"

struct address_range {
	uint64_t start, size; /* offsets in the file, or addresses in the kernel */
	char *path;	      /* NULL for the kernel */
};

/* All zeros is a trace of all code. */
struct address_ranges {
	struct address_range *items;
	size_t count, capacity;
};

/* Takes the "filter START/SIZE[@PATH]" clauses of a filter in the kernel's syntax. */
void address_ranges_parse(const char *filter, size_t size, struct address_ranges *out);
void address_ranges_clear(struct address_ranges *ranges);

/* `mapping` is NULL for the kernel, and where nothing is mapped. */
bool address_ranges_contain(const struct address_ranges *ranges, const struct mapping *mapping,
			    uint64_t address);
