/* For each number that it reads, it does that many rounds of work and prints the nanoseconds. */
#include "workload.h"

#include <stdlib.h>

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Walks a table that fills the first-level cache, so that what a sample evicts is counted. */
KEPT static unsigned long work(long rounds)
{
	static unsigned long table[4096];
	unsigned long value = 1;

	for (long i = 0; i < rounds; i++) {
		value = value * 6364136223846793005UL + table[value >> 52] + 1;
		table[i & 4095] = value;
	}
	return value;
}

int main(void)
{
	char line[32];

	say("ready");
	while (fgets(line, sizeof(line), stdin)) {
		long began = now();

		work(atol(line));
		printf("%ld\n", now() - began);
		fflush(stdout);
	}
	return 0;
}
