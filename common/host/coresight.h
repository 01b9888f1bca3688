/* CoreSight's trace of instructions (ETMv4 and ETE), as an entry of the AUX driver table. */
#pragma once

#include "common/host/auxtrace.h"

extern const struct aux_driver coresight_driver;
