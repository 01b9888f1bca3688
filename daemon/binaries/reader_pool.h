/*
 * The daemon's readers, started as they are needed. Any thread may ask, and none waits for
 * another's file. A request that is blocked for STALL_TIME has stalled: its reader is left to it,
 * and further requests for that file fail at once until the reader answers. A few of those on one
 * file system do the same for all its files, which bounds what a dead mount can cost.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/units.h"
#include "daemon/binaries/inspector_protocol.h"

#include <errno.h>

#define STALL_TIME (2 * NS_PER_S)

/* The numbers of errors. */
#define READER_STALLED ETIMEDOUT
#define READER_CHOKED ENOEXEC /* the inspector has crashed on the file */

/* For a caller that has nothing better to do than to sit a stall out. */
struct patience {
	/* Called ten times a second while it waits. False gives the request up. */
	bool (*persist)(void *context, bool stalled);
	void *context;
};

struct reader_pool;

struct reader_pool *reader_pool_new(void);
/* It does not wait for a reader that is stuck. */
void reader_pool_free(struct reader_pool *pool);

/*
 * Fills `reply`, which the caller clears. The `failure` of a reply is returned as an error with
 * that number. `patience` may be NULL.
 */
struct error *reader_pool_ask(struct reader_pool *pool, const struct message *request,
			      const struct patience *patience, struct message *reply) MUST_USE;

/* The error for an errno. ESTALE stands for a file that has been rewritten. */
struct error *reader_failure(int number) ERROR_RESULT;

/* These are quick. A NULL subject stands for any. */
bool reader_pool_is_stalled(struct reader_pool *pool, const struct subject *subject);
/* A copy of what was said of the sandbox when the last reader started, or NULL. */
struct error *reader_pool_warning(struct reader_pool *pool);
