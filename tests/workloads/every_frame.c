/*
 * Stops, for a tracer that single-steps it, and then passes through every kind of frame: lazy
 * binding, the PLT, the vDSO, a callback, a realigned stack, a signal, and code without CFI.
 */
#include "workload.h"

#include <alloca.h>
#include <signal.h>
#include <stdlib.h>

long no_frame(long value);
long with_frame_pointer(long (*callback)(long));

#ifdef __aarch64__
/* It raises SIGILL. The analysis of code would take a breakpoint for the end of a function. */
#define STOP() __asm__ volatile("hvc 0")
/* The vDSO reads other clocks again if a tick comes between, as it would under emulation. */
#define STEPPED_CLOCK CLOCK_THREAD_CPUTIME_ID
__asm__(".pushsection .text; .p2align 2\n"
	"no_frame:\n"
	"	str x29, [sp, -32]!\n"
	"	mov x29, 2\n"
	"1:	subs x29, x29, 1; b.ne 1b\n"
	"	ldr x29, [sp], 32\n"
	"	ret\n"
	"with_frame_pointer:\n"
	"	stp x29, x30, [sp, -48]!; mov x29, sp; sub sp, sp, 32\n"
	"	blr x0\n"
	"	mov sp, x29; ldp x29, x30, [sp], 48\n"
	"	ret\n"
	".popsection");
#else
#define STOP() __asm__ volatile("int3")
#define STEPPED_CLOCK CLOCK_MONOTONIC
__asm__(".pushsection .text\n"
	"no_frame:\n"
	"	push %rbx; push %rbp; sub $24, %rsp\n"
	"	mov $2, %ebp\n"
	"1:	dec %ebp; jnz 1b\n"
	"	mov %rdi, %rax\n"
	"	add $24, %rsp; pop %rbp; pop %rbx\n"
	"	ret\n"
	"with_frame_pointer:\n"
	"	push %rbp; mov %rsp, %rbp; sub $32, %rsp\n"
	"	call *%rdi\n"
	"	mov %rbp, %rsp; pop %rbp\n"
	"	ret\n"
	".popsection");
#endif

KEPT static long leaf(long value)
{
	return no_frame(value) + 1;
}

KEPT static long use(const volatile char *memory)
{
	return memory != NULL;
}

/* With arguments on the stack as well, GCC finds this frame through a word that it saves. */
KEPT static long realigned(long size, long b, long c, long d, long e, long f, long g)
{
	_Alignas(64) volatile char aligned[64];

	return use(aligned) + use(alloca((size_t)size)) + with_frame_pointer(leaf) + b + c + d + e +
	       f + g;
}

KEPT static int compare(const void *a, const void *b)
{
	return (int)leaf(*(const int *)a - *(const int *)b) - 1;
}

KEPT static void handler(int number)
{
	(void)number;
	NO_TAIL_CALL();
}

int main(int count, char **arguments)
{
	int numbers[] = {3, 1, 2};
	struct timespec now;

#ifndef __GLIBC__
	/* musl's first call has an exclusive store, which never succeeds while it is stepped. */
	clock_gettime(STEPPED_CLOCK, &now);
#endif
	signal(SIGUSR1, handler);
	STOP();
	qsort(numbers, 3, sizeof(*numbers), compare);
	clock_gettime(STEPPED_CLOCK, &now);
	realigned(16L * count, 2, 3, 4, 5, 6, 7);
	STOP();
	return arguments == NULL;
}
