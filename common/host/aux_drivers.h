/* The table of AUX drivers. */
#pragma once

#include "common/host/auxtrace.h"

/* NULL past the last one. */
const struct aux_driver *aux_driver_at(size_t index);
const struct aux_driver *aux_driver_by_pmu(const char *pmu);
/* The driver's PMU by the driver's own name, or else its first numbered one. Clear *ret anyway. */
struct error *aux_driver_load_pmu(const struct host *host, const struct aux_driver *driver,
				  struct pmu *ret) MUST_USE;

/* How many address filters the PMU has. */
size_t aux_address_ranges(const struct host *host, const struct aux_driver *driver);
