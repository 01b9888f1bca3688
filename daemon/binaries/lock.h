/* Holding a mutex until the end of a scope, and waiting with it for a limited time. */
#pragma once

#include "common/base/units.h"

#include <pthread.h>

static inline pthread_mutex_t *lock_take(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define HOLD(mutex)                                                                                \
	__attribute__((cleanup(lock_release), unused)) pthread_mutex_t *held_ = lock_take(mutex)

/* `deadline` is by CLOCK_MONOTONIC. */
static inline void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
					uint64_t deadline)
{
	struct timespec until = {(time_t)(deadline / NS_PER_S), (long)(deadline % NS_PER_S)};

	pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}
