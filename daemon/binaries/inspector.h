/*
 * The daemon's end of the unprivileged child. It starts the child when there is a question, and
 * again after a crash or a stall. Any thread may ask; they take turns. Answers are not trusted.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/binaries/inspector_protocol.h"

#include <errno.h>

/* The number of an error for which the file is to blame, so that asking again is no use. */
#define INSPECTOR_CHOKED ENOEXEC

struct inspector;

struct inspector *inspector_new(void);
void inspector_free(struct inspector *inspector);
DEFINE_CLEANUP(struct inspector, inspector_free)

/* Replaces the contents of `answer`. */
struct error *inspector_ask(struct inspector *inspector, const struct message *question,
			    struct buffer *answer) MUST_USE;
struct error *inspector_identify(struct inspector *inspector, int fd, bool ignore_note,
				 struct file_identity *ret) MUST_USE;
/* For an answer that makes no sense. */
struct error *inspector_nonsense(void) ERROR_RESULT;
