/* The table of AUX drivers. */
#pragma once

#include "common/host/auxtrace.h"

/* NULL past the last one. */
const struct aux_driver *aux_driver_at(size_t index);
const struct aux_driver *aux_driver_by_pmu(const char *pmu);

/* How many address filters the PMU has. */
size_t aux_address_ranges(const struct host *host, const struct aux_driver *driver);
