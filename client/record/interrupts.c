#include "client/record/interrupts.h"

#include "common/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define STATUS_SIGNALLED 128
#define GRACE_AFTER_REPEAT NS_PER_S
/* `timeout` signals its child and then the child's group, which is one request and not two. */
#define REPEAT_DELAY (100 * NS_PER_MS)
#define ADVICE_DELAY (3 * NS_PER_S)
/* Tidying up may be stuck on the same thing as the main thread. */
#define ABANDON_SECONDS 1

struct interrupts {
	sigset_t awaited, inherited;
	void (*abandon)(void *context);
	void *context;
	pthread_t thread;

	pthread_mutex_t lock; /* for the rest */
	pthread_cond_t changed;
	struct command *command;
	int number;	       /* of the first signal, or 0 */
	uint64_t signalled_at; /* CLOCK_MONOTONIC, as are the next two */
	uint64_t step_began;
	uint64_t repeated_at; /* or 0 */
	uint64_t allowance;   /* of the present step */
	bool awaits_command, advised, stopping;
};

/* When the present step counts as stuck. */
static uint64_t deadline_of(const struct interrupts *interrupts)
{
	uint64_t allowance = interrupts->allowance,
		 since = MAX(interrupts->signalled_at, interrupts->step_began);
	uint64_t deadline = since + MIN(allowance, UINT64_MAX - since);

	if (!interrupts->repeated_at)
		return interrupts->number ? deadline : UINT64_MAX;
	return MIN(deadline,
		   MAX(interrupts->repeated_at, interrupts->step_began) + GRACE_AFTER_REPEAT);
}

static uint64_t advice_due(const struct interrupts *interrupts)
{
	return interrupts->number && !interrupts->advised && !interrupts->awaits_command
		       ? interrupts->signalled_at + ADVICE_DELAY
		       : UINT64_MAX;
}

static void take_signal(struct interrupts *interrupts, const siginfo_t *signal, uint64_t now)
{
	bool from_terminal = signal->si_code == SI_KERNEL;

	pthread_cond_signal(&interrupts->changed);
	if (signal->si_signo == SIGCHLD || signal->si_signo == SIGPIPE)
		return;
	/* What comes from the terminal has reached the command too. */
	if (interrupts->command && interrupts->command->pid && !from_terminal)
		kill(interrupts->command->pid, signal->si_signo);
	/* An interactive command may have its own use for Ctrl-C. */
	if (interrupts->awaits_command && from_terminal)
		return;
	if (!interrupts->number) {
		interrupts->number = signal->si_signo;
		interrupts->signalled_at = now;
	} else if (!interrupts->repeated_at && now - interrupts->signalled_at > REPEAT_DELAY) {
		interrupts->repeated_at = now;
	}
}

static _Noreturn void give_up(const struct interrupts *interrupts)
{
	sigset_t timer;

	sigemptyset(&timer);
	sigaddset(&timer, SIGALRM);
	signal(SIGALRM, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
	alarm(ABANDON_SECONDS);
	interrupts->abandon(interrupts->context);
	alarm(0);
	_exit(STATUS_SIGNALLED + interrupts->number);
}

static void *take_signals(void *argument)
{
	struct interrupts *interrupts = argument;

	pthread_setname_np(pthread_self(), "signals");
	pthread_mutex_lock(&interrupts->lock);
	while (!interrupts->stopping) {
		uint64_t now = clock_now(CLOCK_MONOTONIC);
		siginfo_t signal;

		if (now >= deadline_of(interrupts))
			give_up(interrupts);
		if (now >= advice_due(interrupts)) {
			interrupts->advised = true;
			log_info("Still saving. Send the signal again to stop waiting for that.");
		}

		uint64_t next = MIN(deadline_of(interrupts), advice_due(interrupts));
		struct timespec timeout = timespec_from_ns(next - now);

		pthread_mutex_unlock(&interrupts->lock);

		int number = sigtimedwait(&interrupts->awaited, &signal,
					  next == UINT64_MAX ? NULL : &timeout);

		pthread_mutex_lock(&interrupts->lock);
		if (number > 0)
			take_signal(interrupts, &signal, clock_now(CLOCK_MONOTONIC));
	}
	pthread_mutex_unlock(&interrupts->lock);
	return NULL;
}

static void block_signals(struct interrupts *interrupts)
{
	struct sigaction hangup;

	sigemptyset(&interrupts->awaited);
	sigaddset(&interrupts->awaited, SIGINT);
	sigaddset(&interrupts->awaited, SIGQUIT);
	sigaddset(&interrupts->awaited, SIGTERM);
	sigaddset(&interrupts->awaited, SIGCHLD);
	/* A message to a closed pipe must not cost the recording. */
	sigaddset(&interrupts->awaited, SIGPIPE);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&interrupts->awaited, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &interrupts->awaited, &interrupts->inherited);
}

struct error *interrupts_start(void (*abandon)(void *context), void *context,
			       struct interrupts **ret)
{
	AUTO_FREE struct interrupts *interrupts = NEW(struct interrupts);

	*interrupts = (struct interrupts){
		.abandon = abandon,
		.context = context,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
		.allowance = INTERRUPT_GRACE,
	};
	block_signals(interrupts);
	errno = pthread_create(&interrupts->thread, NULL, take_signals, interrupts);
	if (errno)
		return error_errno("Can't start a thread");
	*ret = MOVE(interrupts);
	return NULL;
}

/* With a signal that asks for nothing. */
static void wake_thread(const struct interrupts *interrupts)
{
	pthread_kill(interrupts->thread, SIGPIPE);
}

void interrupts_stop(struct interrupts *interrupts)
{
	if (!interrupts)
		return;
	pthread_mutex_lock(&interrupts->lock);
	interrupts->stopping = true;
	wake_thread(interrupts);
	pthread_mutex_unlock(&interrupts->lock);
	pthread_join(interrupts->thread, NULL);
	free(interrupts);
}

const sigset_t *interrupts_inherited_mask(const struct interrupts *interrupts)
{
	return &interrupts->inherited;
}

void interrupts_forward_to(struct interrupts *interrupts, struct command *command)
{
	pthread_mutex_lock(&interrupts->lock);
	interrupts->command = command;
	if (interrupts->number && command->pid)
		kill(command->pid, interrupts->number);
	pthread_mutex_unlock(&interrupts->lock);
}

void interrupts_allow(struct interrupts *interrupts, uint64_t duration)
{
	pthread_mutex_lock(&interrupts->lock);
	interrupts->allowance = duration;
	interrupts->step_began = clock_now(CLOCK_MONOTONIC);
	if (interrupts->number)
		wake_thread(interrupts);
	pthread_mutex_unlock(&interrupts->lock);
}

/* With the lock held, so that no signal is sent to a pid that has been given up. */
static bool command_has_ended(struct interrupts *interrupts)
{
	if (interrupts->command)
		command_reap(interrupts->command);
	return interrupts->command && !interrupts->command->pid;
}

bool interrupts_wait(struct interrupts *interrupts, uint64_t timeout)
{
	struct timespec deadline = timespec_from_ns(clock_now(CLOCK_MONOTONIC) + timeout);

	pthread_mutex_lock(&interrupts->lock);
	for (int failure = 0; !command_has_ended(interrupts) && !interrupts->number && !failure;)
		failure = pthread_cond_clockwait(&interrupts->changed, &interrupts->lock,
						 CLOCK_MONOTONIC, &deadline);

	bool signalled = interrupts->number;

	pthread_mutex_unlock(&interrupts->lock);
	return signalled;
}

void interrupts_await_command(struct interrupts *interrupts)
{
	pthread_mutex_lock(&interrupts->lock);
	interrupts->awaits_command = true;
	interrupts->allowance = INTERRUPT_UNLIMITED;
	interrupts->repeated_at = 0;
	while (interrupts->command && !command_has_ended(interrupts))
		pthread_cond_wait(&interrupts->changed, &interrupts->lock);
	pthread_mutex_unlock(&interrupts->lock);
}
