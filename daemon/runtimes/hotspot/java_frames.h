/* Which Java methods a frame in HotSpot's generated code stands for. */
#pragma once

#include "daemon/runtimes/hotspot/vm.h"

/* `innermost` says that only native code lies between it and the sample. */
void hotspot_add_frames(const struct vm_frame *frame, bool innermost);
