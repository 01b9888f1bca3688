/* C++ and Rust names as people read them: without parameter lists or hashes, as perf has them. */
#pragma once

#include <stdbool.h>

bool name_is_mangled(const char *name);
/* The caller frees it. NULL when the name is not mangled, or not validly so. */
char *name_demangle(const char *name);
