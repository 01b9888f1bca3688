/* The recordings in a directory. */
#pragma once

#include "client/sources/source_file.h"

/* Whether the directory is one recording, as perf writes with --kcore or --threads. */
bool directory_is_recording(const char *path);
/* Appends their paths, but for those of tracerd's whose names put them outside the range. */
struct error *directory_find_recordings(const char *directory, const struct time_range *range,
					struct strings *out) MUST_USE;
