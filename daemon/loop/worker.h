/* A thread that does, in order, the jobs that the main thread must not wait for. */
#pragma once

#include "daemon/loop/heartbeat.h"
#include "daemon/loop/mailbox.h"

struct worker;

/* Runs on the worker's thread. */
typedef struct error *job_work(void *context);
/* Runs afterwards on the main thread, and takes the error. */
typedef void job_done(void *context, struct error *error);

/* The thread starts with the first job. `name` is static, and at most 15 bytes long. */
struct worker *worker_new(struct mailbox *mailbox, const char *name);
/* Only when it is idle. Takes NULL. */
void worker_destroy(struct worker *worker);

void worker_submit(struct worker *worker, job_work *work, job_done *done, void *context);
/* Every job's `done` has been called. */
bool worker_is_idle(const struct worker *worker);
/* It beats as each job begins. */
struct heartbeat *worker_heartbeat(struct worker *worker);
