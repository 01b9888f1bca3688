/* HotSpot, the virtual machine of OpenJDK, on x86-64. */
#pragma once

#include "daemon/runtimes/runtime.h"

extern const struct runtime_type hotspot_runtime;
