#include "daemon/sink/machine.h"

#include "common/host/pmu.h"

#include <sys/utsname.h>

/* Takes `text`, which may be NULL. */
static void add_if_known(struct buffer *section, char *text)
{
	if (text)
		feature_add_text(section, text);
	free(text);
}

static void describe_cpus(const struct host *host, struct feature_set *set)
{
	struct cpu_set online, possible;
	AUTO(error_free) struct error *error = host_online_cpus(host, &online);
	int highest = 0;

	add_if_known(&set->sections[FEATURE_CPUID], host_cpuid(host));
	add_if_known(&set->sections[FEATURE_CPUDESC],
		     host_read_field(host, "/proc/cpuinfo", "model name"));
	if (!error)
		error = host_possible_cpus(host, &possible);
	if (error)
		return;
	CPU_SET_EACH(cpu, &possible)
		highest = cpu;
	buffer_add_u32(&set->sections[FEATURE_NRCPUS], (uint32_t)highest + 1);
	buffer_add_u32(&set->sections[FEATURE_NRCPUS], (uint32_t)cpu_set_count(&online));
}

static void describe_pmus(const struct host *host, struct feature_set *set)
{
	AUTO_CLEAR(pmus_clear) struct pmus pmus = {0};
	struct buffer *mappings = &set->sections[FEATURE_PMU_MAPPINGS];
	struct buffer *hybrid = &set->sections[FEATURE_HYBRID_TOPOLOGY];
	uint32_t cores = 0;

	pmus_load(host, &pmus);
	if (pmus.count)
		buffer_add_u32(mappings, (uint32_t)pmus.count);
	VECTOR_EACH(pmu, &pmus) {
		buffer_add_u32(mappings, pmu->type);
		feature_add_text(mappings, pmu->name);
		cores += pmu->core;
	}
	if (cores < 2)
		return;
	buffer_add_u32(hybrid, cores);
	VECTOR_EACH(pmu, &pmus)
		if (pmu->core) {
			feature_add_text(hybrid, pmu->name);
			add_if_known(hybrid, cpu_set_format(&pmu->cpus));
		}
}

void machine_describe(const struct host *host, struct feature_set *set)
{
	AUTO_FREE char *memory = host_read_field(host, "/proc/meminfo", "MemTotal");
	struct utsname system;

	if (uname(&system) == 0) {
		feature_add_text(&set->sections[FEATURE_HOSTNAME], system.nodename);
		feature_add_text(&set->sections[FEATURE_OSRELEASE], system.release);
		feature_add_text(&set->sections[FEATURE_ARCH], system.machine);
	}
	feature_add_text(&set->sections[FEATURE_VERSION], "tracerd " TRACERD_VERSION);
	if (memory)
		buffer_add_u64(&set->sections[FEATURE_TOTAL_MEM], strtoull(memory, NULL, 10));
	describe_cpus(host, set);
	describe_pmus(host, set);
}
