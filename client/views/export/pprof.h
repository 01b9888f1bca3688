/* A profile in pprof's format, gzip-compressed, with functions, lines, labels and build ids. */
#pragma once

#include "client/profile/profile.h"

#include <stdio.h>

/* The profile is of FRAMES_ADDRESSES, or of a trace's functions. Only the heaviest `limit` go out.
 */
void pprof_write(const struct profile *profile, size_t limit, FILE *out);
