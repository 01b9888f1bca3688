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
 */
#pragma once

#include <stdbool.h>

#define JIT_MAP_MARK '@'

/* Whether a mapping's path is that of a jit-PID.dump, deleted or not. */
bool jit_path_is_dump(const char *path);
