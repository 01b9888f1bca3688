/* A profile in pprof's format, gzip-compressed, with functions, lines and build ids. */
#pragma once

#include "client/views/export/weighted_profile.h"

#include <stdio.h>

#define PPROF_PROFILE_KEYS (PROFILE_ADDRESSES | PROFILE_COMM | PROFILE_PID | PROFILE_EVENT)

void pprof_write(const struct weighted_profile *weighted, FILE *out);
