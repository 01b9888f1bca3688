/*
 * Reads a byte, then takes every kind of branch, calling marker() ROUNDS times. It has no C
 * library, whose path would depend on the CPU and the environment.
 */
#include "workload.h"

#include <sys/syscall.h>

#ifndef ROUNDS
#define ROUNDS 200
#endif
/* More than the 64 calls that PT remembers. */
#define DEEP 80

static long system_call(long number, long first, void *second, long third)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
}

KEPT static long marker(long value)
{
	return value + 1;
}

KEPT static long collatz_length(long value)
{
	long length = 0;

	for (value = value % 8 + 1; value != 1; length++)
		value = value % 2 ? 3 * value + 1 : value / 2;
	return length;
}

KEPT static long descend(long depth)
{
	long result = depth ? descend(depth - 1) : system_call(SYS_getpid, 0, NULL, 0);

	NO_TAIL_CALL();
	return result;
}

KEPT static long shallow(long value)
{
	return descend(value % 50 ? 12 : DEEP);
}

/* A call that only reads its own address, and a return that no call matches. */
KEPT static long unbalanced(long value)
{
	__asm__ volatile("call 1f\n"
			 "1: addq $2f - 1b, (%%rsp)\n"
			 "ret\n"
			 "2:" ::
				 : "cc", "memory");
	return value;
}

KEPT static long repeat(long value)
{
	char bytes[4], *to = bytes;
	unsigned long count = sizeof(bytes);

	__asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(value) : "memory");
	return value;
}

KEPT void _start(void)
{
	static long (*volatile const steps[])(long) = {collatz_length, shallow, unbalanced, repeat};
	char byte;

	system_call(SYS_read, 0, &byte, 1);
	for (long round = 0; round < ROUNDS; round++) {
		marker(round);
		for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++)
			steps[i](round);
	}
	system_call(SYS_exit_group, 0, NULL, 0);
}
