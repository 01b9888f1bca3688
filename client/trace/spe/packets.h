/* Lists the packets of Arm SPE. Its records are samples, which recording/spe makes of them. */
#pragma once

#include "client/trace/decoder.h"

extern const struct trace_decoder arm_spe_decoder;
