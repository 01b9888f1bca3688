/* The tracepoints that tracefs lists. */
#pragma once

#include "common/host/host.h"

/* Appends SYSTEM:EVENT for each one that matches both globs, in order. */
void tracepoints_match(const struct host *host, const char *tracefs, const char *system,
		       const char *event, struct strings *out);
/* The SYSTEM:EVENT that a name, with or without a system, is most likely meant as; or NULL. */
char *tracepoint_nearest(const struct host *host, const char *name);
/* Appends a format file, and gives the id that it holds. */
struct error *tracepoint_read_format(const char *path, struct buffer *out, uint64_t *ret_id)
	MUST_USE;
