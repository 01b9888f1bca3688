/* Something that targets map: a file, a JIT's names, the vDSO or the kernel. Any thread may call.
 */
#pragma once

#include "common/base/memory.h"

struct binary;

struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary); /* takes NULL */
DEFINE_CLEANUP(struct binary, binary_unref)

/* Whether it is a jitdump or a perf-PID.map. */
bool binary_is_jit(const struct binary *binary);
/* Whether its contents could not be had when it was identified. */
bool binary_is_unreadable(struct binary *binary);
