#include "common/host/aux_drivers.h"

#include "common/base/text.h"
#include "common/host/intel_pt.h"
#include "common/host/pmu.h"

static const struct aux_driver *const drivers[] = {&intel_pt_driver};

const struct aux_driver *aux_driver_at(size_t index)
{
	return index < ARRAY_SIZE(drivers) ? drivers[index] : NULL;
}

const struct aux_driver *aux_driver_by_pmu(const char *pmu)
{
	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++)
		if (text_equal(drivers[i]->pmu, pmu))
			return drivers[i];
	return NULL;
}

size_t aux_address_ranges(const struct host *host, const struct aux_driver *driver)
{
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};
	AUTO(error_free) struct error *error = pmu_load(host, driver->pmu, &pmu);
	AUTO_FREE char *count = error ? NULL : pmu_read(&pmu, ".", "nr_addr_filters");

	return count ? strtoul(count, NULL, 10) : 0;
}
