/* Intel Processor Trace, as an entry of the AUX driver table. */
#pragma once

#include "common/host/auxtrace.h"

extern const struct aux_driver intel_pt_driver;

bool intel_pt_find_first_sync(const void *data, size_t size, struct aux_sync *ret);
bool intel_pt_find_last_sync(const void *data, size_t size, struct aux_sync *ret);
