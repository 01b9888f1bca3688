#include "common/host/arm_spe.h"

#include "common/base/units.h"
#include "common/host/arm_spe_record.h"
#include "common/host/pmu.h"
#include "common/perfdata/format.h"

/* Operations from one sample to the next. perf takes the CPU's least, which is far more data. */
#define DEFAULT_PERIOD 65536
/* The hardware's counter has 24 bits, above 8 that are always 0. */
#define PERIOD_STEP 256U
#define PERIOD_MAX 0xffffff00U

static void set_defaults(const struct pmu *pmu, struct perf_event_attr *attr)
{
	pmu_term_set(pmu, attr, "ts_enable", 1);
}

static struct error *check(const struct pmu *pmu, const struct perf_event_attr *attr)
{
	if (!attr->freq)
		return NULL;
	return error_hint(error_new(ERROR_INVALID_OPTION, "Arm SPE can't sample at a frequency."),
			  "Give the operations between two samples: %s/period=%d/.", pmu->name,
			  DEFAULT_PERIOD);
}

/* The kernel would change an unfit period without a word, and every sample's weight with it. */
static struct error *fit_period(const struct host *host, struct perf_event_attr *attr)
{
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};

	TRY(pmu_load_by_type(host, attr->type, &pmu));

	AUTO_FREE char *text = pmu_read(&pmu, "caps", "min_interval");
	uint64_t least = MAX(text ? strtoull(text, NULL, 10) : 0, PERIOD_STEP);
	uint64_t period = attr->sample_period ?: MAX(DEFAULT_PERIOD, least);

	if (period < least || period > PERIOD_MAX)
		return error_hint(error_new(ERROR_INVALID_OPTION,
					    "This CPU's Arm SPE does not take a period of %ju.",
					    (uintmax_t)period),
				  "It takes %ju to %u.", (uintmax_t)least, PERIOD_MAX);
	attr->sample_period = period - period % PERIOD_STEP;
	return NULL;
}

static bool has_timestamps(const struct host *host, const struct perf_event_attr *attr)
{
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};
	AUTO(error_free) struct error *error = pmu_load_by_type(host, attr->type, &pmu);

	return !error && pmu_term_get(&pmu, attr, "ts_enable");
}

static struct error *add_info(__attribute__((unused)) const struct host *host,
			      const struct aux_recording *recording, struct buffer *out)
{
	buffer_add_u64(out, recording->attr->type);
	buffer_add_u64(out, recording->per_cpu);
	return NULL;
}

static bool find_first_sync(const void *data, size_t size, struct aux_sync *ret)
{
	const uint8_t *bytes = data;
	size_t start = spe_record_find(bytes, size);
	struct spe_record record;

	if (start == size || spe_record_read(bytes + start, size - start, &record) != SPE_WHOLE)
		return false;
	*ret = (struct aux_sync){start, start + record.size, record.counter};
	return true;
}

const struct aux_driver arm_spe_driver = {
	.pmu = "arm_spe",
	.title = "Arm SPE",
	.absent = "It needs a CPU that has it, the module arm_spe_pmu and kpti=off, and virtual "
		  "machines hide it.",
	.untimed = "ts_enable=0",
	.auxtrace_type = AUXTRACE_ARM_SPE,
	.only_on_arm = true,
	.flush_interval = 500 * NS_PER_MS,
	.set_defaults = set_defaults,
	.check = check,
	.fit_period = fit_period,
	.has_timestamps = has_timestamps,
	.add_info = add_info,
	.find_first_sync = find_first_sync,
};
