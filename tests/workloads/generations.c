/*
 * At the first line of input, forks a child that names itself and starts a named thread. At the
 * second, that thread works and the child exits. At each later one, the parent works.
 */
#include "workload.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int go[2];

KEPT static void parent_work(void)
{
	burn(40);
}

KEPT static void late_work(void)
{
	burn(60);
}

static void *late_thread(void *unused)
{
	char byte;

	prctl(PR_SET_NAME, "late thread");
	say("forked");
	if (read(go[0], &byte, 1) == 1)
		late_work();
	return unused;
}

static void child_main(void)
{
	pthread_t thread;

	close(go[1]);
	prctl(PR_SET_NAME, "early-child");
	pthread_create(&thread, NULL, late_thread, NULL);
	pthread_join(thread, NULL);
	_exit(0);
}

int main(void)
{
	say("ready");
	if (pipe(go) < 0 || !await_line())
		return 1;
	if (fork() == 0)
		child_main();
	if (!await_line() || write(go[1], "", 1) != 1)
		return 1;
	wait(NULL);
	say("reaped");
	while (await_line()) {
		parent_work();
		say("worked");
	}
	return 0;
}
