/*
 * How the caller of a frame in HotSpot's generated code is found. Compiled code keeps no frame
 * pointer, and a sample may fall on any instruction of a prologue, an adapter or a stub.
 */
#pragma once

#include "daemon/runtimes/hotspot/vm.h"

/* RULE_UNKNOWN unless it leads to an address that a call can return to. */
struct unwind_rule hotspot_find_caller(const struct vm_frame *frame);
/* Whether the interpreter has already taken down the frame, and is about to jump to its caller. */
bool hotspot_is_returning(const struct vm_frame *frame);
