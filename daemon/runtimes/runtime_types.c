#include "daemon/runtimes/hotspot/hotspot.h"
#include "daemon/runtimes/python/python.h"
#include "daemon/runtimes/v8/v8.h"

const struct runtime_type *const runtime_types[RUNTIME_COUNT] = {
	[RUNTIME_CPYTHON] = &cpython_runtime,
	[RUNTIME_HOTSPOT] = &hotspot_runtime,
	[RUNTIME_V8] = &v8_runtime,
};
