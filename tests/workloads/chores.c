/* For each line of input, does a chore of 50 ms of CPU time and says so. */
#include "workload.h"

KEPT static void do_chore(void)
{
	burn(50);
}

int main(void)
{
	say("ready");
	while (await_line()) {
		do_chore();
		say("done");
	}
	return 0;
}
