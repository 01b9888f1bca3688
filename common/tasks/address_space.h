/*
 * The mappings of a process at one time. A space with several references never changes: a new
 * mapping goes into a copy. So a fork costs nothing, and a reference is a snapshot that any
 * thread may read. References are taken and dropped by the table's thread alone.
 */
#pragma once

#include "common/tasks/module.h"

struct mapping {
	uint64_t start, end;
	uint64_t offset; /* in the file, of `start` */
	uint64_t time;	 /* when it was made */
	uint32_t protection, flags;
	struct module *module;
};

struct address_space {
	uint64_t version;	  /* never 0; differs between any two contents in one table */
	struct mapping *mappings; /* sorted, and none overlaps another */
	size_t count, capacity;
	size_t references;
};

struct address_space *address_space_new(uint64_t version);
struct address_space *address_space_ref(struct address_space *space);
void address_space_unref(struct address_space *space);

/* Replaces whatever the mapping covers. Takes the mapping's reference to its module. */
void address_space_map(struct address_space **space, const struct mapping *mapping,
		       uint64_t version);

static inline const struct mapping *address_space_find(const struct address_space *space,
						       uint64_t address)
{
	for (size_t low = 0, high = space->count; low < high;) {
		size_t middle = (low + high) / 2;
		const struct mapping *mapping = &space->mappings[middle];

		if (address < mapping->start)
			high = middle;
		else if (address >= mapping->end)
			low = middle + 1;
		else
			return mapping;
	}
	return NULL;
}

static inline uint64_t mapping_file_offset(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}

/* The record that would make this mapping in a user process. */
struct mmap_record mapping_as_record(const struct mapping *mapping, int32_t pid);
