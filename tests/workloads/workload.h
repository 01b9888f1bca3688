/* What the workloads share: waiting for the test, and using a known amount of CPU time. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <time.h>

/* Keeps a function, under its own name, in the call chain. */
#if defined(__clang__)
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa, used))
#endif
/* After a call, stops it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static inline void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

/* Waits for a line from the test. False at the end of input. */
static inline bool await_line(void)
{
	char line[64];

	return fgets(line, sizeof(line), stdin) != NULL;
}

static inline long thread_milliseconds(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000;
}

/* Spins in the caller's own body for this much CPU time, however busy the machine is. */
static inline __attribute__((always_inline)) void burn(long milliseconds)
{
	for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
		for (int i = 0; i < 200000; i++)
			__asm__ volatile("");
}
