#include "client/recording/pool.h"

#include "common/base/memory.h"

#include <pthread.h>
#include <sched.h>

/* Beyond this, the owner can't take results as fast as they come. */
#define DEFAULT_SIZE_MAX 16
#define SIZE_LIMIT 256

struct worker {
	struct pool *pool;
	pthread_t thread;
	unsigned index;
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t submitted, finished;
	struct job *first, *last; /* that nobody has started */
	bool closing;
	unsigned size;
	struct worker workers[]; /* the first is the owner */
};

/* The lock is held before and after. */
static void run_first(struct pool *pool, unsigned worker)
{
	struct job *job = pool->first;

	pool->first = job->next;
	pthread_mutex_unlock(&pool->lock);
	job->run(job, worker);
	pthread_mutex_lock(&pool->lock);
	job->done = true;
	pthread_cond_signal(&pool->finished);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	struct pool *pool = worker->pool;

	pthread_mutex_lock(&pool->lock);
	while (!pool->closing) {
		if (pool->first)
			run_first(pool, worker->index);
		else
			pthread_cond_wait(&pool->submitted, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

static unsigned default_size(void)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return DEFAULT_SIZE_MAX;

	unsigned count = (unsigned)CPU_COUNT(&allowed);

	return MIN(count, DEFAULT_SIZE_MAX);
}

struct pool *pool_new(unsigned size)
{
	size = size ? MIN(size, SIZE_LIMIT) : default_size();

	struct pool *pool = xcalloc(1, sizeof(*pool) + size * sizeof(pool->workers[0]));

	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->submitted, NULL);
	pthread_cond_init(&pool->finished, NULL);
	/* With fewer threads than were asked for, the results are the same. */
	for (pool->size = 1; pool->size < size; pool->size++) {
		struct worker *worker = &pool->workers[pool->size];

		*worker = (struct worker){.pool = pool, .index = pool->size};
		if (pthread_create(&worker->thread, NULL, work, worker) != 0)
			break;
	}
	return pool;
}

void pool_free(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->submitted);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 1; i < pool->size; i++)
		pthread_join(pool->workers[i].thread, NULL);
	pthread_cond_destroy(&pool->finished);
	pthread_cond_destroy(&pool->submitted);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

unsigned pool_size(const struct pool *pool)
{
	return pool->size;
}

void pool_submit(struct pool *pool, struct job *job)
{
	job->next = NULL;
	job->done = false;
	pthread_mutex_lock(&pool->lock);
	*(pool->first ? &pool->last->next : &pool->first) = job;
	pool->last = job;
	pthread_cond_signal(&pool->submitted);
	pthread_mutex_unlock(&pool->lock);
}

void pool_wait(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	while (!job->done) {
		if (pool->first)
			run_first(pool, 0);
		else
			pthread_cond_wait(&pool->finished, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
}
