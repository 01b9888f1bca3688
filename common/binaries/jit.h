/*
 * How a recording leads to the JIT files of a process. tracerd gives each such file a key, which
 * stands where a build id would, in an MMAP2 record and in the store:
 *
 * - STORE_JIT_DUMP: on the process's mapping of jit-PID.dump. The item is a plain copy.
 * - STORE_JIT_MAP: on each of its anonymous executable mappings. The item holds the lines of
 *   perf-PID.map, and is empty if the process has written none. Among them are marks: "@" and a
 *   decimal CLOCK_MONOTONIC time in nanoseconds. The lines after a mark were written after that
 *   time, so it serves as their load time where an address has been used twice.
 *
 * An item grows with its source and serves every file of a session. It may end in mid-record.
 *
 * A forked child runs code that its ancestors' files describe, and may add to it without mapping
 * anything. So it gets claims: made-up mappings from JIT_CLAIM_ADDRESS on, each with the key of one
 * file. A claim's file offset is the record time after which that file no longer speaks for the
 * process, or 0 for the child's own map. Being mappings, they reach every later file and child.
 */
#pragma once

#include "common/tasks/module.h"

#define JIT_MAP_MARK '@'
#define JIT_CLAIM_ADDRESS 0x7f00000000000000ULL /* beyond any process's reach */
#define JIT_CLAIM_MAP "[jit map]"
#define JIT_CLAIM_DUMP "[jit dump]"

/* Whether a mapping's path is that of a jit-PID.dump, deleted or not. */
bool jit_path_is_dump(const char *path);

bool jit_module_is_claim(const struct module *module);
/* A dump's own mapping, or a claim to one. */
bool jit_module_is_dump(const struct module *module);

/* Some runtimes keep their code in a memfd, to map it twice. */
static inline bool jit_path_is_memfd(const char *path)
{
	return strncmp(path, "/memfd:", strlen("/memfd:")) == 0;
}

/* Whether code in it may have been made at run time. */
static inline bool jit_module_is_memory(const struct module *module)
{
	return module->kind == MODULE_ANONYMOUS || jit_path_is_memfd(module->path);
}
