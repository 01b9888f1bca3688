/*
 * Spends MILLISECONDS in main > outer > middle > inner. With a second argument it does so for
 * each line of input. The three names can be changed with -D.
 */
#include "workload.h"

#include <stdlib.h>

#ifndef FRAME_SIZE
#define FRAME_SIZE 200
#endif

KEPT static void inner(long milliseconds)
{
	burn(milliseconds);
}

KEPT static void middle(long milliseconds)
{
	volatile char frame[FRAME_SIZE];

	/* The kernel's copy of a stack ends at the first page that was never touched. */
	for (size_t i = 0; i < sizeof(frame); i++)
		frame[i] = 0;
	inner(milliseconds + frame[0]);
	NO_TAIL_CALL();
}

KEPT static void outer(long milliseconds)
{
	middle(milliseconds);
	NO_TAIL_CALL();
}

int main(int count, char **arguments)
{
	long milliseconds = strtol(arguments[1], NULL, 10);

	if (count == 2)
		outer(milliseconds);
	else
		for (say("ready"); await_line(); say("done"))
			outer(milliseconds);
	return 0;
}
