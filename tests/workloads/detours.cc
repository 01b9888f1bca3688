// Leaves functions in every unusual way, ROUNDS times, and calls landed() after each. With an
// argument, it waits for a line, does that, and then crashes in fault().
#include "workload.h"

#include <csetjmp>
#include <csignal>
#include <unistd.h>

#define ROUNDS 3
#define FUNCTION extern "C" KEPT void

static jmp_buf target;
static int *volatile nowhere;

FUNCTION landed()
{
	NO_TAIL_CALL();
}

FUNCTION leap(int depth)
{
	if (depth)
		leap(depth - 1);
	else if (!nowhere)
		longjmp(target, 1);
	NO_TAIL_CALL();
}

FUNCTION with_longjmp()
{
	if (!setjmp(target))
		leap(4);
	landed();
	NO_TAIL_CALL();
}

FUNCTION hurl(int depth)
{
	if (depth)
		hurl(depth - 1);
	else if (!nowhere)
		throw 1;
	NO_TAIL_CALL();
}

FUNCTION with_exception()
{
	try {
		hurl(4);
	} catch (int) {
		NO_TAIL_CALL();
	}
	landed();
	NO_TAIL_CALL();
}

FUNCTION on_signal(int)
{
	landed();
	NO_TAIL_CALL();
}

FUNCTION with_signal()
{
	kill(getpid(), SIGUSR1);
	landed();
	NO_TAIL_CALL();
}

FUNCTION with_tail_call()
{
	landed();
}

FUNCTION fault()
{
	*nowhere = 1;
}

FUNCTION doomed()
{
	fault();
	NO_TAIL_CALL();
}

int main(int argc, char **)
{
	signal(SIGUSR1, on_signal);
	if (argc > 1) {
		say("ready");
		await_line();
	}
	for (int round = 0; round < ROUNDS; round++) {
		with_longjmp();
		with_exception();
		with_signal();
		with_tail_call();
	}
	if (argc > 1)
		doomed();
	return 0;
}
