/* Finds the binaries that one file needs, pins them in the store and lists them in its notes. */
#pragma once

#include "common/base/flat_map.h"
#include "common/perfdata/writer.h"
#include "common/tasks/task_table.h"

struct catalog;

struct file_binaries {
	struct catalog *catalog;
	struct perfdata_writer *writer;
	struct flat_map modules; /* those seen so far, each with a reference */
	/* The last mapping that an address fell in, and the versions of the spaces at that time. */
	uint64_t start, length, user_version, kernel_version;
};

void file_binaries_clear(struct file_binaries *binaries);

void file_binaries_add_module(struct file_binaries *binaries, struct module *module);
void file_binaries_look_up(struct file_binaries *binaries, const struct address_space *user,
			   const struct address_space *kernel, uint64_t address);

/* `user` may be NULL. */
static inline void file_binaries_add_address(struct file_binaries *binaries,
					     const struct address_space *user,
					     const struct address_space *kernel, uint64_t address)
{
	if (address - binaries->start >= binaries->length ||
	    binaries->user_version != (user ? user->version : 0) ||
	    binaries->kernel_version != kernel->version)
		file_binaries_look_up(binaries, user, kernel, address);
}
