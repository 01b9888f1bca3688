/* CoreSight's ETMv4 and ETE, as an entry of the table of decoders. */
#pragma once

#include "client/trace/decoder.h"

extern const struct trace_decoder coresight_decoder;
