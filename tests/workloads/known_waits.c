/*
 * Waits in known ways, and times them by its own clock. Each command prints one line of
 * NAME=NANOSECONDS: the time that passed in each function, and other figures where noted.
 *
 *   lock MS     wait_for_lock blocks on a mutex that another thread holds
 *   naps N      nap_briefly and nap_longer sleep N times each, for 100 and 300 microseconds
 *   hang MS     hang_uninterruptibly is in the state D, as a parent of vfork
 *   sync N      write_and_sync writes to the current directory N times; `off` is its time off the
 * CPU compete MS  two threads of compete share one CPU; `queued` is what schedstat says of them
 *   request MS  serve_request computes for MS, sleeps for twice that, and computes for MS
 *
 * From the start, a thread named "sleeper" is in sleep_for_ever.
 */
#include "workload.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

static long read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

#define TIMED(call)                                                                                \
	({                                                                                         \
		long start_ = read_clock(CLOCK_MONOTONIC);                                         \
		call;                                                                              \
		read_clock(CLOCK_MONOTONIC) - start_;                                              \
	})

static KEPT void *sleep_for_ever(void *unused)
{
	pthread_setname_np(pthread_self(), "sleeper");
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
	return unused;
}

static void *hold_lock(void *milliseconds)
{
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait(&barrier);
	usleep((useconds_t)(*(long *)milliseconds * 1000));
	pthread_mutex_unlock(&mutex);
	return NULL;
}

static KEPT void wait_for_lock(void)
{
	pthread_mutex_lock(&mutex);
	NO_TAIL_CALL();
}

static void lock(long milliseconds)
{
	pthread_t holder;

	pthread_create(&holder, NULL, hold_lock, &milliseconds);
	pthread_barrier_wait(&barrier);
	printf("wait_for_lock=%ld\n", TIMED(wait_for_lock()));
	pthread_mutex_unlock(&mutex);
	pthread_join(holder, NULL);
}

static KEPT void nap_briefly(void)
{
	usleep(100);
	NO_TAIL_CALL();
}

static KEPT void nap_longer(void)
{
	usleep(300);
	NO_TAIL_CALL();
}

static void naps(long count)
{
	long brief = 0, longer = 0;

	for (long i = 0; i < count; i++) {
		brief += TIMED(nap_briefly());
		longer += TIMED(nap_longer());
	}
	printf("nap_briefly=%ld nap_longer=%ld\n", brief, longer);
}

static int sleep_and_exit(void *milliseconds)
{
	return usleep((useconds_t)(*(long *)milliseconds * 1000));
}

static KEPT void hang_uninterruptibly(long milliseconds)
{
	static char stack[1 << 16];

	clone(sleep_and_exit, stack + sizeof(stack), CLONE_VFORK | SIGCHLD, &milliseconds);
	NO_TAIL_CALL();
}

static void hang(long milliseconds)
{
	printf("hang_uninterruptibly=%ld\n", TIMED(hang_uninterruptibly(milliseconds)));
	wait(NULL);
}

static KEPT void write_and_sync(long count)
{
	static const char block[1 << 16] = {1};
	int fd = open(".", O_TMPFILE | O_WRONLY, 0600);

	for (long i = 0; i < count; i++)
		if (write(fd, block, sizeof(block)) < 0 || fsync(fd) < 0)
			abort();
	close(fd);
	NO_TAIL_CALL();
}

static void sync_often(long count)
{
	long used = read_clock(CLOCK_THREAD_CPUTIME_ID), passed = TIMED(write_and_sync(count));

	used = read_clock(CLOCK_THREAD_CPUTIME_ID) - used;
	printf("write_and_sync=%ld off=%ld\n", passed, passed - used);
}

struct competitor {
	pthread_t thread;
	long milliseconds, passed, queued;
};

static long time_queued(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	char line[128];

	if (!file || !fgets(line, sizeof(line), file))
		abort();
	fclose(file);
	return strtol(strchr(line, ' '), NULL, 10);
}

static KEPT void compete(struct competitor *self)
{
	long queued = time_queued();

	self->passed = TIMED(burn(self->milliseconds));
	self->queued = time_queued() - queued;
}

static void *run_competitor(void *self)
{
	compete(self);
	return NULL;
}

static void share_a_cpu(long milliseconds)
{
	struct competitor pair[2] = {{.milliseconds = milliseconds},
				     {.milliseconds = milliseconds}};
	pthread_attr_t pinned;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET((size_t)sched_getcpu(), &cpus);
	pthread_attr_init(&pinned);
	pthread_attr_setaffinity_np(&pinned, sizeof(cpus), &cpus);
	for (int i = 0; i < 2; i++)
		pthread_create(&pair[i].thread, &pinned, run_competitor, &pair[i]);
	for (int i = 0; i < 2; i++)
		pthread_join(pair[i].thread, NULL);
	pthread_attr_destroy(&pinned);
	printf("compete=%ld queued=%ld\n", pair[0].passed + pair[1].passed,
	       pair[0].queued + pair[1].queued);
}

static KEPT void await_backend(long milliseconds)
{
	usleep((useconds_t)(milliseconds * 1000));
	NO_TAIL_CALL();
}

static KEPT long serve_request(long milliseconds)
{
	burn(milliseconds);

	long slept = TIMED(await_backend(2 * milliseconds));

	burn(milliseconds);
	return slept;
}

static void request(long milliseconds)
{
	long slept, passed = TIMED(slept = serve_request(milliseconds));

	printf("serve_request=%ld await_backend=%ld\n", passed, slept);
}

int main(void)
{
	static const struct {
		const char *word;
		void (*run)(long amount);
	} commands[] = {{"lock ", lock},       {"naps ", naps},		  {"hang ", hang},
			{"sync ", sync_often}, {"compete ", share_a_cpu}, {"request ", request}};
	pthread_t sleeper;
	char line[64];

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&sleeper, NULL, sleep_for_ever, NULL);
	pthread_barrier_wait(&barrier);
	say("ready");
	while (fgets(line, sizeof(line), stdin)) {
		for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
			if (strncmp(line, commands[i].word, strlen(commands[i].word)) == 0)
				commands[i].run(strtol(strchr(line, ' '), NULL, 10));
		fflush(stdout);
	}
	return 0;
}
