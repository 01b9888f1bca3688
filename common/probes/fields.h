/*
 * The fields that a probe gets besides its values, because the kernel gives a number that it
 * could not read as 0 or as stale bytes, and says so only of a string, whose length is then 0.
 */
#pragma once

#include <stdbool.h>
#include <string.h>

/* With the daemon's pid, the system of the tracepoints that it defines. */
#define PROBE_SYSTEM_PREFIX "tracerd_"

/* The kernel's, in bytes with the NUL. A string that fills it may be longer. */
#define PROBE_STRING_LIMIT 4096
/* After a number's name: the same memory, read as a string. */
#define PROBE_CHECK_SUFFIX "__read"
/*
 * The last string, when there are several. One that is too long takes the room of those after it,
 * this one included, and is cut.
 */
#define PROBE_LAST_STRING "__whole"

/* These, and the kernel's own such as __probe_ip. No value may have such a name. */
static inline bool probe_field_is_internal(const char *name)
{
	return strstr(name, "__");
}
