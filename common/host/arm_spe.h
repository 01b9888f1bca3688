/* Arm's Statistical Profiling Extension, as an entry of the AUX driver table. */
#pragma once

#include "common/host/auxtrace.h"

extern const struct aux_driver arm_spe_driver;
