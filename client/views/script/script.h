/* script: every sample, in the layout of `perf script` or as a JSON object a line. */
#pragma once

#include "client/recording/recording.h"

struct error *script_print(struct recording *recording, bool json) MUST_USE;
