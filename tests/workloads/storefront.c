/*
 * A web service with a planted spike. Three threads serve requests that share a cache, and one
 * sweeps it once a second. Each line of input rebuilds the cache's index for that many
 * milliseconds of CPU time, during which the requests wait.
 */
#include "workload.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORKERS 3
#define PRICES 3000

static pthread_rwlock_t cache_lock = PTHREAD_RWLOCK_INITIALIZER;
static int randomness;

static inline __attribute__((always_inline)) void mix(unsigned rounds)
{
	volatile uint64_t hash = 1;

	for (unsigned i = 0; i < rounds; i++)
		hash = hash * 31 + i;
}

KEPT static void parse_headers(void)
{
	mix(90000);
}

KEPT static void decode_json(void)
{
	char *volatile end;

	for (int i = 0; i < 3000; i++)
		(void)strtod("1249.95", (char **)&end);
	mix(60000);
}

KEPT static void parse_request(void)
{
	parse_headers();
	decode_json();
	NO_TAIL_CALL();
}

KEPT static void new_session_key(void)
{
	char key[65536];

	if (read(randomness, key, sizeof(key)) < 0)
		abort();
}

static int compare_prices(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

KEPT static void rank_offers(void)
{
	int prices[PRICES];

	for (unsigned i = 0; i < PRICES; i++)
		prices[i] = (int)(i * 2654435761U >> 12);
	qsort(prices, PRICES, sizeof(*prices), compare_prices);
}

KEPT static void look_up_products(void)
{
	pthread_rwlock_rdlock(&cache_lock);
	mix(50000);
	pthread_rwlock_unlock(&cache_lock);
	rank_offers();
	NO_TAIL_CALL();
}

KEPT static void render_page(void)
{
	char text[64];

	for (int i = 0; i < 1000; i++)
		(void)snprintf(text, sizeof(text), "<td>%.2f</td>", i / 7.0);
	mix(120000);
}

KEPT static void handle_request(void)
{
	parse_request();
	new_session_key();
	look_up_products();
	render_page();
	NO_TAIL_CALL();
}

KEPT static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "web");
	for (;; usleep(8000 + (unsigned)random() % 20000))
		handle_request();
	return unused;
}

KEPT static void sweep_cache(void)
{
	burn(60);
}

KEPT static void *sweep_each_second(void *unused)
{
	struct timespec next;

	pthread_setname_np(pthread_self(), "sweeper");
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (;; sweep_cache()) {
		next.tv_sec++;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
	return unused;
}

KEPT static void rebuild_index(long milliseconds)
{
	for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
		for (volatile int row = 0; row < 200000;)
			row = row + 1; /* the planted line */
}

KEPT static void reload_catalog(long milliseconds)
{
	for (long slice = 0; slice < milliseconds; slice += 100) {
		pthread_rwlock_wrlock(&cache_lock);
		rebuild_index(100);
		pthread_rwlock_unlock(&cache_lock);
		usleep(5000);
		handle_request();
	}
}

int main(void)
{
	char line[64];
	pthread_t thread;

	randomness = open("/dev/urandom", O_RDONLY);
	for (int i = 0; i <= WORKERS; i++)
		pthread_create(&thread, NULL, i < WORKERS ? serve : sweep_each_second, NULL);
	for (say("ready"); fgets(line, sizeof(line), stdin); say("done"))
		reload_catalog(strtol(line, NULL, 10));
	return 0;
}
