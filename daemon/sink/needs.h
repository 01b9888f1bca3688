/* Finds the binaries that one file needs, pins them in the store and lists them in its notes. */
#pragma once

#include "common/base/flat_map.h"
#include "common/perfdata/writer.h"
#include "common/tasks/task_table.h"

struct catalog;

struct needs {
	struct catalog *catalog;
	struct perfdata_writer *writer;
	struct flat_map modules; /* those seen so far, each with a reference */
	/* The last mapping that an address fell in, and the versions of the spaces at that time. */
	uint64_t start, length, user_version, kernel_version;
};

void needs_clear(struct needs *needs);

void needs_add_module(struct needs *needs, struct module *module);
void needs_look_up(struct needs *needs, const struct address_space *user,
		   const struct address_space *kernel, uint64_t address);

/* `user` may be NULL. */
static inline void needs_add_address(struct needs *needs, const struct address_space *user,
				     const struct address_space *kernel, uint64_t address)
{
	if (address - needs->start >= needs->length ||
	    needs->user_version != (user ? user->version : 0) ||
	    needs->kernel_version != kernel->version)
		needs_look_up(needs, user, kernel, address);
}
