/*
 * Moves its code onto anonymous memory at the same address, says so, and spends time in it. With
 * "other" it puts different code there, which is none of its file's.
 */
#include "workload.h"

#include <string.h>
#include <sys/mman.h>

#define PAGE 4096
#define MOVED KEPT __attribute__((section("moved")))

extern char __start_moved[]; /* NOLINT(bugprone-reserved-identifier): the linker names it */

MOVED __attribute__((aligned(PAGE))) static void moved_leaf(long turns)
{
	while (turns--)
		__asm__ volatile("");
}

MOVED static void moved_caller(long turns)
{
	moved_leaf(turns);
	NO_TAIL_CALL();
}

int main(int count, char **arguments)
{
	/* 1: dec %rdi; jnz 1b; ret */
	static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
	static char copy[PAGE];
	bool other = count > 1 && strcmp(arguments[1], "other") == 0;

	memcpy(copy, __start_moved, PAGE);
	if (other)
		memcpy(copy, loop, sizeof(loop));
	if (mmap(__start_moved, PAGE, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return 1;
	memcpy(__start_moved, copy, PAGE);
	mprotect(__start_moved, PAGE, PROT_READ | PROT_EXEC);
	say("moved");
	for (;;)
		(other ? moved_leaf : moved_caller)(1000000);
}

/* Keeps the rest of the page free of the program's other code. */
__asm__(".pushsection moved, \"ax\", @progbits; .subsection 1; .balign 4096; .popsection");
