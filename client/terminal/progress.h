/* A progress bar on stderr. It shows only on a terminal, and only once the work proves slow. */
#pragma once

#include "common/base/memory.h"

struct progress;

/* `label` is such as "Reading". With a total of 0, the bar shows the bytes done so far. */
struct progress *progress_begin(const char *label, uint64_t total);
/* Erases the bar. */
void progress_end(struct progress *progress);
DEFINE_CLEANUP(struct progress, progress_end)

/* Any thread may call it. It reads the clock, so call it for a block rather than a record. */
void progress_advance(struct progress *progress, uint64_t amount);
