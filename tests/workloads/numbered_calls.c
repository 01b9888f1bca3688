/*
 * Calls lseek with the offsets 0, 1, 2..., so that each sample of that tracepoint can be told from
 * the rest. For each line of input it makes 100 calls and says "done". Given an argument, it makes
 * one every 2 ms instead, and prints the CLOCK_MONOTONIC times before and after it.
 */
#include "workload.h"

#include <unistd.h>

#define CALLS_A_LINE 100

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void call_steadily(void)
{
	for (off_t number = 0;; number++) {
		long long before = now();

		lseek(-1, number, SEEK_SET);
		printf("%lld %lld\n", before, now());
		fflush(stdout);
		usleep(2000);
	}
}

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1)
		call_steadily();
	say("ready");
	for (off_t number = 0; await_line();) {
		for (int i = 0; i < CALLS_A_LINE; i++)
			lseek(-1, number++, SEEK_SET);
		say("done");
	}
	return 0;
}
