/* The counter that hardware traces take their timestamps from. perfdata/clock.h converts it. */
#pragma once

#include <stdint.h>

static inline uint64_t cpu_counter_read(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	uint64_t counter;

	/* Without the barrier, the CPU may read the counter ahead of the code before it. */
	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(counter) : : "memory");
	return counter;
#else
	return 0; /* no other architecture has a PMU that tracerd traces with */
#endif
}
