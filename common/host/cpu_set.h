/* Sets of CPUs, written as the kernel writes them: "0,2-3". */
#pragma once

#include "common/base/error.h"

#define CPU_SET_LIMIT 4096

/* All zeros is empty. */
struct cpu_set {
	uint64_t words[CPU_SET_LIMIT / 64];
};

struct error *cpu_set_parse(const char *text, struct cpu_set *ret) MUST_USE;
char *cpu_set_format(const struct cpu_set *set);

void cpu_set_add(struct cpu_set *set, int cpu);
bool cpu_set_has(const struct cpu_set *set, int cpu);
size_t cpu_set_count(const struct cpu_set *set);
/* The lowest member above `after`, or -1. */
int cpu_set_next(const struct cpu_set *set, int after);

#define CPU_SET_EACH(cpu, set)                                                                     \
	for (int cpu = cpu_set_next(set, -1); (cpu) >= 0; (cpu) = cpu_set_next(set, cpu))
