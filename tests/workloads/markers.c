/*
 * Prints the address of marker(). Three threads then call it CALLS times each for every line of
 * input, and a fourth does so only at the start and at the end. The second line also loads libm,
 * which is called from then on.
 */
#include "workload.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#define BUSY_THREADS 3
#define CALLS 200

static pthread_barrier_t round_edge, finale;
static double (*volatile loaded)(double);
static volatile bool over;

KEPT static void marker(void)
{
	NO_TAIL_CALL();
}

static void call_markers(void)
{
	static void (*volatile const target)(void) = marker;

	for (int i = 0; i < CALLS; i++) {
		target();
		if (loaded)
			loaded(i);
		if (i % 100 == 0)
			sched_yield();
	}
}

static void *busy_thread(void *unused)
{
	for (pthread_barrier_wait(&round_edge); !over; pthread_barrier_wait(&round_edge)) {
		call_markers();
		pthread_barrier_wait(&round_edge);
	}
	return unused;
}

static void *idle_thread(void *unused)
{
	pthread_barrier_wait(&finale);
	call_markers();
	pthread_barrier_wait(&finale);
	call_markers();
	return unused;
}

int main(void)
{
	pthread_t threads[BUSY_THREADS + 1];

	pthread_barrier_init(&round_edge, NULL, BUSY_THREADS + 1);
	pthread_barrier_init(&finale, NULL, 2);
	for (int i = 0; i <= BUSY_THREADS; i++)
		pthread_create(&threads[i], NULL, i ? busy_thread : idle_thread, NULL);
	printf("%p\n", (void *)marker);
	fflush(stdout);
	for (int round = 0; await_line(); round++) {
		if (round == 0)
			pthread_barrier_wait(&finale);
		if (round == 1)
			loaded = (double (*)(double))dlsym(dlopen("libm.so.6", RTLD_NOW), "fabs");
		pthread_barrier_wait(&round_edge);
		pthread_barrier_wait(&round_edge);
		say("done");
	}
	over = true;
	pthread_barrier_wait(&round_edge);
	pthread_barrier_wait(&finale);
	for (int i = 0; i <= BUSY_THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
