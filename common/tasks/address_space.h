/*
 * The mappings of a process at one time, as a persistent AVL tree. A space with several references
 * never changes: a new mapping goes into a copy, which shares all but one path of the tree. So a
 * fork costs nothing, a change costs log n, and a reference is a snapshot that any thread may read.
 * References are taken and dropped by the table's thread alone.
 */
#pragma once

#include "common/tasks/module.h"

#include <sys/mman.h>

struct mapping {
	uint64_t start, end;
	uint64_t offset; /* in the file, of `start` */
	uint64_t time;	 /* when it was made */
	uint32_t protection, flags;
	struct module *module;
};

/* A protection of 0 is unknown. */
static inline bool mapping_may_run(const struct mapping *mapping)
{
	return !mapping->protection || mapping->protection & PROT_EXEC;
}

struct mapping_node {
	struct mapping mapping;
	struct mapping_node *sides[2]; /* the mappings below it, and those above */
	uint32_t references;	       /* from spaces and other nodes */
	uint32_t height, count;	       /* of the tree that it heads */
};

struct address_space {
	uint64_t version;	   /* never 0; differs between any two contents in one table */
	uint64_t code_version;	   /* the same, but mappings that can't hold code don't count */
	struct mapping_node *root; /* no mapping overlaps another */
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
	const struct mapping_node *node = space->root;

	while (node && (address < node->mapping.start || address >= node->mapping.end))
		node = node->sides[address >= node->mapping.end];
	return node ? &node->mapping : NULL;
}

/* The mapping that holds the address, or else the first one above it. NULL when there is none. */
const struct mapping *address_space_find_from(const struct address_space *space, uint64_t address);

/* In the order of their addresses. */
#define ADDRESS_SPACE_EACH_FROM(each, space, address)                                              \
	for (const struct mapping *each = address_space_find_from(space, address); each;           \
	     (each) = address_space_find_from(space, (each)->end))
#define ADDRESS_SPACE_EACH(each, space) ADDRESS_SPACE_EACH_FROM(each, space, 0)

static inline size_t address_space_count(const struct address_space *space)
{
	return space->root ? space->root->count : 0;
}

static inline uint64_t mapping_file_offset(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->offset;
}

/* The record that would make this mapping in a user process. */
struct mmap_record mapping_as_record(const struct mapping *mapping, int32_t pid);
