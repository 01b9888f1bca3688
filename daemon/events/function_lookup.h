/* Finds a function, or a file, among the code that a target runs. */
#pragma once

#include "daemon/binaries/catalog.h"
#include "daemon/events/target.h"

struct found_function {
	int fd;	    /* O_PATH, of the file; -1 until found */
	char *path; /* set when it had to be searched for */
	struct elf_function function;
};

#define FUNCTION_NOT_FOUND ((struct found_function){.fd = -1})

/*
 * The query's `fd` and `pid` are filled in here. Its `path` is tried as the target sees it, even if
 * it has been replaced since, and then as the daemon does. Without one, the target's programs are
 * searched, and then their libraries.
 */
struct error *function_lookup(const struct target *target, struct catalog *catalog,
			      struct function_query query, struct found_function *ret) MUST_USE;
void found_function_clear(struct found_function *place);

/* Finds a path in the same way. *ret_pid is the process whose root it is in, or 0. */
struct error *target_open_file(const struct target *target, struct catalog *catalog,
			       const char *path, int *ret_fd, int32_t *ret_pid) MUST_USE;
