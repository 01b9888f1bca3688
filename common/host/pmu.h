/* A PMU as sysfs describes it: its type, its CPUs, and how terms map to the bits of an attr. */
#pragma once

#include "common/host/host.h"

struct pmu {
	const struct host *host;
	char *name;
	uint32_t type;
	bool core;	     /* it counts the generic hardware events */
	struct cpu_set cpus; /* empty means everywhere */
};

struct pmus {
	struct pmu *items;
	size_t count, capacity;
};

/* ERROR_INVALID_OPTION when there is none of that name. Clear *ret either way. */
struct error *pmu_load(const struct host *host, const char *name, struct pmu *ret) MUST_USE;
struct error *pmu_load_by_type(const struct host *host, uint32_t type, struct pmu *ret) MUST_USE;
void pmu_clear(struct pmu *pmu);

void pmus_load(const struct host *host, struct pmus *out);
/* More than one on a hybrid CPU. */
void pmus_load_cores(const struct host *host, struct pmus *out);
void pmus_clear(struct pmus *pmus);

/* A file in the PMU's directory, or NULL. */
char *pmu_read(const struct pmu *pmu, const char *directory, const char *name);
/* The same in its folder for one CPU. `path` may have folders, so it is never the user's. */
char *pmu_read_of_cpu(const struct pmu *pmu, int cpu, const char *path);
/* A hexadecimal value in caps/, or 0. */
uint64_t pmu_capability(const struct pmu *pmu, const char *name);
/* Appends the names in format/. */
void pmu_list_terms(const struct pmu *pmu, struct strings *out);
/* Appends the names in sinks/: where a CoreSight trace can be sent. */
void pmu_list_sinks(const struct pmu *pmu, struct strings *out);
/* Appends the names in events/. */
void pmu_list_aliases(const struct pmu *pmu, struct strings *out);
/* The terms that a name in events/ stands for, or NULL. */
char *pmu_alias(const struct pmu *pmu, const char *name);

/* The bits that hold a term. They need not be next to each other. */
struct pmu_field {
	size_t offset; /* of a 64-bit word in the attr */
	uint64_t mask; /* 0: the PMU has no such term */
};

struct pmu_field pmu_field_find(const struct pmu *pmu, const char *term);
uint64_t pmu_field_get(struct pmu_field field, const struct perf_event_attr *attr);
/* False when the value does not fit. */
bool pmu_field_set(struct pmu_field field, struct perf_event_attr *attr, uint64_t value);
/* The same by name. A term that the PMU lacks reads as 0, and setting it does nothing. */
uint64_t pmu_term_get(const struct pmu *pmu, const struct perf_event_attr *attr, const char *term);
void pmu_term_set(const struct pmu *pmu, struct perf_event_attr *attr, const char *term,
		  uint64_t value);

/* A message lists this many PMUs or events. */
#define PMU_NAMES_SHOWN 24

/* A sentence that names the machine's PMUs. The caller frees it. */
char *pmus_describe(const struct host *host);
