/* Spends its time under the kind of frame that the first argument names. */
#include "workload.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MILLISECONDS 60

KEPT static void spin(void)
{
	burn(MILLISECONDS);
}

KEPT static void handler(int number)
{
	(void)number;
	spin();
	NO_TAIL_CALL();
}

KEPT static void signalled(int flags)
{
	static char other_stack[1 << 16];
	stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
	struct sigaction action = {.sa_handler = handler, .sa_flags = flags};

	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
}

KEPT static void read_clock(void)
{
	struct timespec now;

	for (long end = thread_milliseconds() + MILLISECONDS; thread_milliseconds() < end;)
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

KEPT static void *in_thread(void *unused)
{
	spin();
	return unused;
}

KEPT static void recurse(long depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		spin();
	NO_TAIL_CALL();
}

KEPT static void goroutine(void)
{
	spin();
	exit(0);
}

/* As Go's runtime does it: the return address points into a function that made no call. */
void start_goroutine(void);
__asm__(".pushsection .text\n"
	"start_goroutine: lea goexit+1(%rip), %rax; mov %rax, (%rsp); jmp goroutine\n"
	".type goexit, @function\n"
	"goexit: .cfi_startproc; nop; call goroutine; nop; .cfi_endproc; .size goexit, 7\n"
	".popsection");

/* No call frame information, and a leaf that keeps its frame pointer as Go's compiler does. */
void framed(long turns);
__asm__(".pushsection .text\n"
	".type framed, @function; .type unpushed, @function\n"
	"framed: push %rbp; mov %rsp, %rbp; call unpushed; pop %rbp; ret; .size framed, .-framed\n"
	"unpushed: sub $24, %rsp; mov %rbp, 16(%rsp); lea 16(%rsp), %rbp\n"
	"1: dec %rdi; jnz 1b\n"
	"mov 16(%rsp), %rbp; add $24, %rsp; ret; .size unpushed, .-unpushed\n"
	".popsection");

int main(int count, char **arguments)
{
	const char *kind = count > 1 ? arguments[1] : "";
	pthread_t thread;

	if (strcmp(kind, "signal") == 0)
		signalled(0);
	else if (strcmp(kind, "other-stack") == 0)
		signalled(SA_ONSTACK);
	else if (strcmp(kind, "vdso") == 0)
		read_clock();
	else if (strcmp(kind, "goroutine") == 0)
		start_goroutine();
	else if (strcmp(kind, "unpushed") == 0)
		while (thread_milliseconds() < MILLISECONDS)
			framed(10000000);
	else if (strcmp(kind, "thread") != 0)
		recurse(strtol(kind, NULL, 10));
	else if (pthread_create(&thread, NULL, in_thread, NULL) == 0)
		pthread_join(thread, NULL);
	return 0;
}
