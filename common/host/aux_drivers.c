#include "common/host/aux_drivers.h"

#include "common/base/text.h"
#include "common/host/arm_spe.h"
#include "common/host/coresight.h"
#include "common/host/intel_pt.h"
#include "common/host/pmu.h"

static const struct aux_driver *const drivers[] = {&intel_pt_driver, &arm_spe_driver,
						   &coresight_driver};

const struct aux_driver *aux_driver_at(size_t index)
{
	return index < ARRAY_SIZE(drivers) ? drivers[index] : NULL;
}

const struct aux_driver *aux_driver_by_pmu(const char *pmu)
{
	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++) {
		const char *rest = text_after(pmu, drivers[i]->pmu);
		uint64_t number;

		if (rest && (!*rest || (*rest == '_' && text_to_u64(rest + 1, &number))))
			return drivers[i];
	}
	return NULL;
}

struct error *aux_driver_load_pmu(const struct host *host, const struct aux_driver *driver,
				  struct pmu *ret)
{
	AUTO_CLEAR(pmus_clear) struct pmus pmus = {0};
	const char *name = NULL;

	pmus_load(host, &pmus);
	VECTOR_EACH(pmu, &pmus)
		if (aux_driver_by_pmu(pmu->name) == driver &&
		    (!name || strcmp(pmu->name, name) < 0))
			name = pmu->name;
	return pmu_load(host, name ?: driver->pmu, ret);
}

size_t aux_address_ranges(const struct host *host, const struct aux_driver *driver)
{
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};
	AUTO(error_free) struct error *error = aux_driver_load_pmu(host, driver, &pmu);
	AUTO_FREE char *count = error ? NULL : pmu_read(&pmu, ".", "nr_addr_filters");

	return count ? strtoul(count, NULL, 10) : 0;
}
