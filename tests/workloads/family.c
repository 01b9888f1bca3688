/*
 * Prints the address of a variable and waits for a line. Then it, three threads and two child
 * processes each call touch(), which writes the variable and makes a system call, 25 times. With
 * an argument, each newcomer first says its id and waits for a line. It fails if anything does.
 */
#include "workload.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long watched;
static bool patient;

KEPT static void touch(void)
{
	watched = syscall(SYS_getppid);
}

static void *work(void *unused)
{
	for (int i = 0; i < 25; i++)
		touch();
	burn(10);
	return unused;
}

static void *newcomer(void *unused)
{
	if (patient) {
		printf("%d\n", gettid());
		fflush(stdout);
		await_line();
	}
	return work(unused);
}

int main(int argc, __attribute__((unused)) char **argv)
{
	patient = argc > 1;
	setvbuf(stdin, NULL, _IONBF, 0);
	printf("%p\n", (void *)&watched);
	fflush(stdout);
	await_line();
	work(NULL);
	for (int i = 0; i < 3; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, newcomer, NULL) || pthread_join(thread, NULL))
			return 1;
	}
	for (int i = 0; i < 2; i++) {
		pid_t child = fork();
		int status;

		if (child == 0)
			_exit(newcomer(NULL) != NULL);
		if (child < 0 || waitpid(child, &status, 0) != child || status)
			return 1;
	}
	say("unharmed");
	return 0;
}
