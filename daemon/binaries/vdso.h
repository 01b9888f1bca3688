/* The code that the kernel maps into every process, which is in no file. */
#pragma once

#include "common/perfdata/record.h"

/* Whether the mapping is that of a 32-bit process, whose vDSO is another than the daemon's. */
bool vdso_is_compat(const struct mmap_record *mmap);
/* A file in memory with the mapping's contents, or -1. */
int vdso_copy(const struct mmap_record *mmap);
