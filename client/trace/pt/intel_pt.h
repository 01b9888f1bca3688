/* The decoder of Intel PT. Only a build with libipt has it. */
#pragma once

#include "client/trace/decoder.h"

extern const struct trace_decoder intel_pt_decoder;
