/* V8, as Node builds it: with the constants that describe its objects to debuggers. */
#pragma once

#include "daemon/runtimes/runtime.h"

extern const struct runtime_type v8_runtime;
