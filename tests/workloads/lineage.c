/*
 * lineage WAY: tasks that come and go in ways that a tracer can lose track of. It says "ready".
 *
 *   brood     Forks without pause until a line comes; the oldest children end. Each child that is
 *             left then calls touch() once on each of two CPUs.
 *   pairs     After a line, forks PAIRS children. Each forks two that take turns on one CPU; one of
 *             them ends, and the other calls touch() once when a second line has come.
 *   exec ...  After a line, starts a thread. After a second one, that thread runs the command.
 */
#include "workload.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define BROOD 64
#define PAIRS 20

KEPT static void touch(void)
{
	syscall(SYS_getppid);
	NO_TAIL_CALL();
}

static void check(bool success)
{
	if (!success)
		abort();
}

/* To the nth of the CPUs in the set. */
static void move_to(const cpu_set_t *allowed, int nth)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, allowed) && nth-- == 0)
			CPU_SET(cpu, &one);
	check(sched_setaffinity(0, sizeof(one), &one) == 0);
}

static void await_close(const int ends[2])
{
	char byte;

	close(ends[1]);
	check(read(ends[0], &byte, 1) == 0);
}

static void brood(const cpu_set_t *allowed)
{
	struct pollfd input = {STDIN_FILENO, POLLIN, 0};
	pid_t children[BROOD] = {0};
	int gate[2];

	check(pipe(gate) == 0);
	for (size_t i = 0; poll(&input, 1, 1) == 0; i = (i + 1) % BROOD) {
		if (children[i])
			check(kill(children[i], SIGKILL) == 0 && waitpid(children[i], NULL, 0) > 0);
		children[i] = fork();
		check(children[i] >= 0);
		if (children[i])
			continue;
		await_close(gate);
		for (int nth = 0; nth < 2; nth++) {
			move_to(allowed, nth);
			touch();
		}
		_exit(0);
	}
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
}

static _Noreturn void pair(int turns, const int parted[2], const int gate[2])
{
	pid_t leaver = 0;

	for (int survivor = 0; survivor < 2; survivor++) {
		pid_t child = fork();

		leaver = leaver ?: child;
		if (child)
			continue;
		close(parted[1]);
		for (int i = 0; i < turns; i++)
			sched_yield();
		if (survivor) {
			await_close(gate);
			touch();
		}
		_exit(0);
	}
	close(gate[1]);
	waitpid(leaver, NULL, 0);
	close(parted[1]);
	_exit(wait(NULL) < 0);
}

static void pairs(void)
{
	int gate[2], parted[2];

	check(pipe(gate) == 0);
	for (int i = 0; i < PAIRS; i++) {
		check(pipe(parted) == 0);
		if (fork() == 0)
			pair(i, parted, gate);
		await_close(parted);
		close(parted[0]);
	}
	say("ready");
	await_line();
	close(gate[1]);
	while (wait(NULL) > 0)
		continue;
}

static void *run_command(void *words)
{
	await_line();
	execv(*(char **)words, words);
	abort();
}

int main(int argc, char **argv)
{
	cpu_set_t allowed;
	pthread_t thread;

	check(argc > 1 && sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	say("ready");
	if (strcmp(argv[1], "brood") == 0) {
		brood(&allowed);
		return 0;
	}
	await_line();
	if (strcmp(argv[1], "exec") == 0)
		return pthread_create(&thread, NULL, run_command, argv + 2) ||
		       pthread_join(thread, NULL);
	move_to(&allowed, 0);
	pairs();
	return 0;
}
