#include "daemon/waits/sleeper_frames.h"

#include "common/base/units.h"
#include "daemon/bpf/object.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

#define PATIENCE (500 * NS_PER_MS)

struct iteration {
	int fd;
	sem_t done;
	atomic_int references;
};

static void iteration_unref(struct iteration *iteration)
{
	if (!iteration || --iteration->references)
		return;
	sem_destroy(&iteration->done);
	free(iteration);
}

static void *iterate(void *argument)
{
	struct iteration *iteration = argument;
	char nothing;

	while (read(iteration->fd, &nothing, 1) < 0 && (errno == EAGAIN || errno == EINTR))
		continue;
	fd_close(&iteration->fd);
	sem_post(&iteration->done);
	iteration_unref(iteration);
	return NULL;
}

void sleeper_frames_clear(struct sleeper_frames *frames)
{
	iteration_unref(MOVE(frames->stuck));
}

void sleeper_frames_capture(struct sleeper_frames *frames)
{
	if (frames->stuck && sem_trywait(&frames->stuck->done) == 0)
		sleeper_frames_clear(frames);

	int fd = frames->link_fd && !frames->stuck ? bpf_iter_create(frames->link_fd) : -1;
	uint64_t deadline = clock_now(CLOCK_MONOTONIC) + PATIENCE;
	struct timespec until = {(time_t)(deadline / NS_PER_S), (long)(deadline % NS_PER_S)};
	pthread_t thread;

	if (fd < 0)
		return;

	struct iteration *iteration = frames->stuck = NEW(struct iteration);

	iteration->fd = fd;
	iteration->references = 2;
	sem_init(&iteration->done, 0, 0);
	if (pthread_create(&thread, NULL, iterate, iteration)) {
		fd_close(&iteration->fd);
		iteration->references = 1;
	} else if (sem_clockwait(&iteration->done, CLOCK_MONOTONIC, &until) == 0) {
		pthread_join(thread, NULL);
	} else {
		pthread_detach(thread);
		return;
	}
	sleeper_frames_clear(frames);
}
