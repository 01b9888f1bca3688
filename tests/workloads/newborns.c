/*
 * Each thread starts the next, without pause, and the oldest end. At the first line of input that
 * stops. Each thread that is left then calls getppid CALLS times, as do one new thread and one
 * child process of each. It prints how many calls were made in all.
 */
#include "workload.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALLS 10
#define GENERATIONS 40

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long born, alive = 1, calls;
static bool go;

static void *make_calls(void *unused)
{
	for (int i = 0; i < CALLS; i++)
		syscall(SYS_getppid);
	return unused;
}

static void call_with_offspring(void)
{
	pthread_t thread;
	pid_t child = fork();

	make_calls(NULL);
	if (child == 0)
		_exit(0);
	if (child < 0 || pthread_create(&thread, NULL, make_calls, NULL))
		abort();
	pthread_join(thread, NULL);
	waitpid(child, NULL, 0);
}

static void *live(void *unused)
{
	pthread_t next;

	pthread_detach(pthread_self());
	pthread_mutex_lock(&lock);

	long generation = ++born;

	if (!go && ++alive && pthread_create(&next, NULL, live, NULL))
		abort();
	if (generation == GENERATIONS)
		say("ready");
	pthread_cond_broadcast(&changed);
	while (!go && born < generation + GENERATIONS)
		pthread_cond_wait(&changed, &lock);
	if (go) {
		call_with_offspring();
		calls += 3L * CALLS;
	}
	alive--;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
	return unused;
}

int main(void)
{
	pthread_t first;

	if (pthread_create(&first, NULL, live, NULL))
		return 1;
	await_line();
	pthread_mutex_lock(&lock);
	go = true;
	pthread_cond_broadcast(&changed);
	while (alive)
		pthread_cond_wait(&changed, &lock);
	printf("%ld\n", calls);
	return 0;
}
