/* C++ names as people write them. */
#pragma once

#include <stdbool.h>

/* For the caller to free. NULL for a name that is not mangled. */
char *demangle_cplusplus(const char *name, bool with_parameters);
