/* caller THREADS: for each number that it reads, every thread calls getppid that many times. */
#include "workload.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_barrier_t step;
static long calls;

KEPT static void make_calls(void)
{
	for (long i = 0; i < calls; i++)
		syscall(SYS_getppid);
}

static void *work(void *unused)
{
	for (;;) {
		pthread_barrier_wait(&step);
		make_calls();
		pthread_barrier_wait(&step);
	}
	return unused;
}

int main(int argc, char **argv)
{
	unsigned threads = argc > 1 ? (unsigned)atoi(argv[1]) : 1;
	pthread_attr_t small;
	pthread_t thread;
	char line[32];

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	pthread_barrier_init(&step, NULL, threads);
	for (unsigned i = 1; i < threads; i++)
		if (pthread_create(&thread, &small, work, NULL))
			return 1;
	say("ready");
	while (fgets(line, sizeof(line), stdin)) {
		calls = atol(line);
		pthread_barrier_wait(&step);
		make_calls();
		pthread_barrier_wait(&step);
		say("done");
	}
	return 0;
}
