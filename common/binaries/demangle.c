#include "common/binaries/demangle.h"

/* It declares allocators that clash with the project's, so it has this file to itself. */
#include <libiberty/demangle.h>

char *demangle_cplusplus(const char *name, bool with_parameters)
{
	return cplus_demangle_v3(name, DMGL_ANSI | (with_parameters ? DMGL_PARAMS : 0));
}
