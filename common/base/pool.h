/*
 * Runs jobs on several threads for one owner, who takes the results in an order of its own. The
 * owner works too while it waits, so a pool of one starts no thread. A thread starts when a job
 * finds none idle, and ends after some seconds without work.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Put it first in a larger struct. */
struct job {
	/* `worker` is below the pool's size, and no two jobs run with the same one at once. */
	void (*run)(struct job *job, unsigned worker);
	struct job *next;
	atomic_bool done; /* the owner may look without waiting */
};

struct pool;

/* 0 gives a thread for each CPU. */
struct pool *pool_new(unsigned size);
/* Every job must have been waited for. */
void pool_free(struct pool *pool);
unsigned pool_size(const struct pool *pool);

void pool_submit(struct pool *pool, struct job *job);
/* The same, ahead of the jobs that are waiting. */
void pool_submit_first(struct pool *pool, struct job *job);
void pool_wait(struct pool *pool, struct job *job);
