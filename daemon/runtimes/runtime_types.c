#include "daemon/runtimes/hotspot/hotspot.h"
#include "daemon/runtimes/python/python.h"

const struct runtime_type *const runtime_types[RUNTIME_COUNT] = {
	[RUNTIME_CPYTHON] = &cpython_runtime,
	[RUNTIME_HOTSPOT] = &hotspot_runtime,
};
