/*
 * SIGINT, SIGQUIT, SIGTERM and SIGHUP, for a verb that records. A signal is passed on to the
 * command, and asks for an orderly end. A thread of its own takes the signals, so that it can end
 * the program when that orderly end is stuck, whatever the main thread is waiting for.
 */
#pragma once

#include "client/record/command.h"
#include "common/base/units.h"

/* How long a step may take after a signal, unless the verb allows it more. */
#define INTERRUPT_GRACE (1500 * NS_PER_MS)
#define INTERRUPT_UNLIMITED UINT64_MAX

struct interrupts;

/* `abandon` runs on the signals' thread, while the main one is stuck, just before the exit. */
struct error *interrupts_start(void (*abandon)(void *context), void *context,
			       struct interrupts **ret) MUST_USE;
/* The signals stay blocked. */
void interrupts_stop(struct interrupts *interrupts);

/* The signal mask that the program started with, for its command. */
const sigset_t *interrupts_inherited_mask(const struct interrupts *interrupts);
/* The command gets the signal that has come already, if any, and all later ones. */
void interrupts_forward_to(struct interrupts *interrupts, struct command *command);

/*
 * Begins a step. Once there is a signal, the step has this many nanoseconds to finish. After a
 * second signal, no step has more than a second.
 */
void interrupts_allow(struct interrupts *interrupts, uint64_t duration);
/* Sleeps until a signal, the command's end or the timeout. Returns whether there was ever a signal.
 */
bool interrupts_wait(struct interrupts *interrupts, uint64_t timeout);
/* Only a second signal that does not come from the terminal ends this wait early. */
void interrupts_await_command(struct interrupts *interrupts);
