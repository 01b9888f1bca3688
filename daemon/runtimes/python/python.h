/* CPython 3.9 to 3.15, whose frames are captured in the kernel by frames.bpf.h. */
#pragma once

#include "daemon/runtimes/runtime.h"

extern const struct runtime_type cpython_runtime;
