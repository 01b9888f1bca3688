/* How other threads have something done on the main thread. */
#pragma once

#include "common/base/error.h"

struct event_base;
struct mailbox;

struct error *mailbox_new(struct event_base *base, struct mailbox **ret) MUST_USE;
/* Once nobody posts any more. */
void mailbox_destroy(struct mailbox *mailbox);

/* Any thread; it never waits. The calls are made in order, from the event loop. */
void mailbox_post(struct mailbox *mailbox, void (*deliver)(void *context), void *context);
