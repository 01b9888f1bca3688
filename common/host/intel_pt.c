#include "common/host/intel_pt.h"

#include "common/host/pmu.h"
#include "common/perfdata/format.h"

#define NAME "intel_pt"
/* A PSB every 16K of trace, and an MTC every 8 ticks of the crystal. */
#define PREFERRED_PERIOD 3

/* Any value but 0 needs `capability`, and its bit set in `values`, if there is such a file. */
static const struct {
	const char *term, *capability, *values;
} requirements[] = {
	{"mtc", "mtc", NULL},
	{"mtc_period", "mtc", "mtc_periods"},
	{"cyc", "psb_cyc", NULL},
	{"cyc_thresh", "psb_cyc", "cycle_thresholds"},
	{"psb_period", "psb_cyc", "psb_periods"},
	{"ptw", "ptwrite", NULL},
	{"fup_on_ptw", "ptwrite", NULL},
	{"pwr_evt", "power_event_trace", NULL},
	{"event", "event_trace", NULL},
	{"notnt", "tnt_disable", NULL},
};

/* The highest allowed value up to the preferred one, or else the lowest above it. */
static uint64_t pick_period(uint64_t allowed)
{
	uint64_t low = allowed & ((2U << PREFERRED_PERIOD) - 1);

	if (low)
		return (uint64_t)(63 - __builtin_clzll(low));
	return allowed ? (uint64_t)__builtin_ctzll(allowed) : 0;
}

static void set_defaults(const struct pmu *pmu, struct perf_event_attr *attr)
{
	pmu_term_set(pmu, attr, "tsc", 1);
	/* Without `pt`, the kernel turns `branch` on whatever the config says. */
	if (pmu_field_find(pmu, "pt").mask) {
		pmu_term_set(pmu, attr, "pt", 1);
		pmu_term_set(pmu, attr, "branch", 1);
	}
	if (pmu_capability(pmu, "mtc")) {
		pmu_term_set(pmu, attr, "mtc", 1);
		pmu_term_set(pmu, attr, "mtc_period",
			     pick_period(pmu_capability(pmu, "mtc_periods")));
	}
	if (pmu_capability(pmu, "psb_cyc"))
		pmu_term_set(pmu, attr, "psb_period",
			     pick_period(pmu_capability(pmu, "psb_periods")));
}

static struct error *check_value(const char *term, uint64_t value, uint64_t allowed)
{
	if (value < 64 && (allowed >> value & 1))
		return NULL;

	AUTO_FREE char *list = cpu_set_format(&(struct cpu_set){.words = {allowed}});

	return error_hint(error_new(ERROR_UNSUPPORTED, "This CPU's Intel PT does not take %s=%ju.",
				    term, (uintmax_t)value),
			  "It takes %s.", list);
}

static struct error *check(const struct pmu *pmu, const struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(requirements); i++) {
		const char *term = requirements[i].term, *values = requirements[i].values;
		uint64_t value = pmu_term_get(pmu, attr, term);

		if (value && !pmu_capability(pmu, requirements[i].capability))
			return error_hint(
				error_new(ERROR_UNSUPPORTED,
					  "This CPU's Intel PT lacks '%s' (caps/%s is 0).", term,
					  requirements[i].capability),
				"Leave the term out.");
		if (value && values)
			TRY(check_value(term, value, pmu_capability(pmu, values)));
	}
	if (pmu_term_get(pmu, attr, "mtc"))
		TRY(check_value("mtc_period", pmu_term_get(pmu, attr, "mtc_period"),
				pmu_capability(pmu, "mtc_periods")));
	if (pmu_term_get(pmu, attr, "fup_on_ptw") && !pmu_term_get(pmu, attr, "ptw"))
		return error_new(ERROR_INVALID_OPTION, "'fup_on_ptw' needs 'ptw'.");
	if (pmu_field_find(pmu, "pt").mask && !pmu_term_get(pmu, attr, "pt"))
		return error_hint(error_new(ERROR_INVALID_OPTION, "'pt' can't be 0."),
				  "To leave branches out, write 'branch=0'.");
	return NULL;
}

static bool has_timestamps(const struct host *host, const struct perf_event_attr *attr)
{
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};
	AUTO(error_free) struct error *error = pmu_load(host, NAME, &pmu);

	return !error && pmu_term_get(&pmu, attr, "tsc");
}

/* tsc_art_ratio is CPUID leaf 0x15 as "EBX:EAX". */
static void add_clock_ratio(const struct pmu *pmu, struct buffer *out)
{
	AUTO_FREE char *ratio = pmu_read(pmu, ".", "tsc_art_ratio");
	const char *colon = ratio ? strchr(ratio, ':') : NULL;

	buffer_add_u64(out, colon ? strtoull(ratio, NULL, 10) : 0);
	buffer_add_u64(out, colon ? strtoull(colon + 1, NULL, 10) : 0);
}

static struct error *add_info(const struct host *host, const struct aux_recording *recording,
			      struct buffer *out)
{
	AUTO_CLEAR(pmu_clear) struct pmu pmu = {0};

	TRY(pmu_load(host, NAME, &pmu));

	AUTO_FREE char *nonturbo_ratio = pmu_read(&pmu, ".", "max_nonturbo_ratio");
	size_t filter_length = recording->filter ? strlen(recording->filter) : 0;
	const uint64_t first_words[] = {
		pmu.type,
		recording->conversion.shift,
		recording->conversion.multiplier,
		recording->conversion.zero,
		recording->conversion.valid,
		pmu_field_find(&pmu, "tsc").mask,
		pmu_field_find(&pmu, "noretcomp").mask,
		recording->switches,
		recording->snapshot,
		recording->per_cpu,
		pmu_field_find(&pmu, "mtc").mask,
		pmu_field_find(&pmu, "mtc_period").mask,
	};

	buffer_add(out, first_words, sizeof(first_words));
	add_clock_ratio(&pmu, out);
	buffer_add_u64(out, pmu_field_find(&pmu, "cyc").mask);
	buffer_add_u64(out, nonturbo_ratio ? strtoull(nonturbo_ratio, NULL, 10) : 0);
	buffer_add_u64(out, filter_length);
	if (filter_length) {
		buffer_add(out, recording->filter, filter_length);
		buffer_add_zeros(out, ALIGN_UP(filter_length + 1, 8) - filter_length);
	}
	buffer_add_u64(out, pmu_capability(&pmu, "event_trace"));
	return NULL;
}

const struct aux_driver intel_pt_driver = {
	.pmu = NAME,
	.title = "Intel PT",
	.absent = "It needs an Intel CPU from Broadwell on, and most virtual machines hide it.",
	.untimed = "tsc=0",
	.auxtrace_type = AUXTRACE_INTEL_PT,
	.set_defaults = set_defaults,
	.check = check,
	.has_timestamps = has_timestamps,
	.add_info = add_info,
	.find_first_sync = intel_pt_find_first_sync,
	.find_last_sync = intel_pt_find_last_sync,
};
